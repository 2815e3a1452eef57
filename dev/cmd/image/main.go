// Command image packs the program into a container image, with no daemon and no base image.
//
//	image -arch amd64 -tag v1.0.0 -archive FILE PROGRAM    writes an OCI archive
//	image -arch amd64 -tag v1.0.0 -push REPOSITORY PROGRAM pushes it, with Docker's credentials
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run() error {
	arch, tag := flag.String("arch", "amd64", "the program's architecture"), flag.String("tag", "dev", "the image's tag")
	archive, repository := flag.String("archive", "", "file to write"), flag.String("push", "", "repository to push to")
	if flag.Parse(); flag.NArg() != 1 || (*archive == "") == (*repository == "") {
		return errors.New("give the program, and either -archive or -push")
	}
	image, err := pack(flag.Arg(0), *arch, *tag)
	if err != nil {
		return err
	}
	if *archive != "" {
		return save(image, *tag, *archive)
	}
	ref, err := name.NewTag(*repository+":"+*tag, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("name a repository with its registry and no tag, such as registry.example.com/rollcall: %w", err)
	}
	if err := remote.Write(ref, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	fmt.Println("Pushed", ref)
	return nil
}

// pack builds the image. It sets no timestamps, so the same program always gives the same digest.
func pack(path, arch, tag string) (v1.Image, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	err = writer.WriteHeader(&tar.Header{Name: "rollcall", Mode: 0o555, Size: int64(len(program))})
	_, copyErr := writer.Write(program)
	if err := errors.Join(err, copyErr, writer.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	config := v1.Config{
		User: "65532:65532", Entrypoint: []string{"/rollcall"}, Cmd: []string{"controller"},
		Labels: map[string]string{"org.opencontainers.image.version": tag, "org.opencontainers.image.licenses": "Apache-2.0"},
	}
	image, err := mutate.ConfigFile(blank, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: config,
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func save(image v1.Image, tag, path string) error {
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	index, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	annotations := map[string]string{"org.opencontainers.image.ref.name": tag}
	if err := index.AppendImage(image, layout.WithAnnotations(annotations)); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	writer := tar.NewWriter(file)
	return errors.Join(writer.AddFS(os.DirFS(dir)), writer.Close(), file.Close())
}
