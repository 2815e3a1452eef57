// Package releases holds the source of earlier releases. The tests check this checkout against them.
//
// Each release is an archive that "make keep-release" wrote, so that the tests need neither git nor its
// history.
package releases

import (
	"archive/tar"
	"compress/gzip"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// First is the commit of the first release, which wrote version 1 of the stored format.
const First = "3a7b757"

// Last is the commit of the newest release. Its public surface includes that of all earlier releases.
const Last = First

//go:embed *.tar.gz
var archives embed.FS

// Unpack writes the source of a release into an empty directory.
func Unpack(commit, dir string) error {
	file, err := archives.Open(commit + ".tar.gz")
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		path := filepath.Join(dir, header.Name)
		content, err := io.ReadAll(archive)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
}

// Build compiles the program of a source tree, and writes it to a path.
func Build(tree, program string) error {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./cmd/rollcall")
	build.Dir, build.Env = tree, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", tree, err, output)
	}
	return nil
}
