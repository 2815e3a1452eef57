package cluster

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Programs are the paths of the binaries that the local cluster runs.
type Programs struct {
	// Root is the root directory of the repository.
	Root                                                  string
	Etcd, APIServer, ControllerManager, Kubectl, Temporal string
	// Helm is always the pinned release, because the helm on PATH may be Helm 3.
	Helm string
	// Rollcall and Worker are built from the checkout.
	Rollcall, Worker string
}

// pinned is a program that can be built from a module under dev/servers.
type pinned struct{ name, module, pkg string }

var helm = pinned{"helm", "helm", "helm.sh/helm/v4/cmd/helm"}

// FindHelm returns the path of the pinned Helm, and builds it if it is not in the user's cache.
func FindHelm(ctx context.Context, progress io.Writer) (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	return (&builder{root: root, progress: progress}).cached(ctx, helm)
}

// FindPrograms takes each server from KUBEBUILDER_ASSETS or PATH, or else builds it once into the user's cache.
// It writes progress messages to progress.
func FindPrograms(ctx context.Context, progress io.Writer) (Programs, error) {
	root, err := findRoot()
	if err != nil {
		return Programs{}, err
	}
	bin := filepath.Join(root, "bin")
	p := Programs{Root: root, Rollcall: filepath.Join(bin, "rollcall"), Worker: filepath.Join(bin, "worker")}
	b := &builder{root: root, progress: progress}
	for _, want := range []struct {
		path *string
		pinned
	}{
		{&p.APIServer, pinned{"kube-apiserver", "kubernetes", "k8s.io/kubernetes/cmd/kube-apiserver"}},
		{&p.ControllerManager,
			pinned{"kube-controller-manager", "kubernetes", "k8s.io/kubernetes/cmd/kube-controller-manager"}},
		{&p.Kubectl, pinned{"kubectl", "kubernetes", "k8s.io/kubernetes/cmd/kubectl"}},
		{&p.Etcd, pinned{"etcd", "kubernetes", "go.etcd.io/etcd/server/v3"}},
		{&p.Temporal, pinned{"temporal", "temporal", "."}},
	} {
		if *want.path, err = b.find(ctx, want.pinned); err != nil {
			return Programs{}, err
		}
	}
	if p.Helm, err = b.cached(ctx, helm); err != nil {
		return Programs{}, err
	}
	if os.Getenv("ROLLCALL_RACE") != "" {
		p.Rollcall += "-race"
		args := []string{"-race", "-o", p.Rollcall, "./cmd/rollcall"}
		if err := b.build(ctx, "the controller, with the race detector", root, args...); err != nil {
			return Programs{}, err
		}
	}
	return p, b.build(ctx, "the controller and the sample worker", root,
		"-o", bin+"/", "./cmd/rollcall", "./examples/worker")
}

func findRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "dev", "servers")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("run this from inside a checkout of Rollcall"), err)
}

type builder struct {
	root      string
	progress  io.Writer
	announced bool
}

func (b *builder) find(ctx context.Context, program pinned) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, program.name)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(program.name); err == nil {
		return path, nil
	}
	return b.cached(ctx, program)
}

func (b *builder) cached(ctx context.Context, program pinned) (string, error) {
	module := filepath.Join(b.root, "dev", "servers", program.module)
	dir, err := cacheDir(module)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, program.name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if !b.announced {
		b.announced = true
		fmt.Fprintf(b.progress, "Building the local cluster's programs into %s.\n"+
			"This happens once, and takes 15 to 30 minutes on two cores.\n", filepath.Dir(dir))
	}
	linker, err := linkerFlags(ctx, module, program)
	if err != nil {
		return "", err
	}
	// An interrupted build must not leave half a program under the real name.
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := b.build(ctx, program.name, module, "-ldflags", linker, "-o", partial, program.pkg); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

// cacheDir returns a directory whose name has a hash of the module's files, so changing a pinned version causes
// a new build.
func cacheDir(module string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(module)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext == ".mod" || ext == ".go" {
			data, err := os.ReadFile(filepath.Join(module, entry.Name()))
			if err != nil {
				return "", err
			}
			hash.Write(data)
		}
	}
	dir := filepath.Join(cache, "rollcall", fmt.Sprintf("%s-%.6x", filepath.Base(module), hash.Sum(nil)))
	return dir, os.MkdirAll(dir, 0o755)
}

// linkerFlags returns the flags that set the version of a Kubernetes binary, as the Kubernetes build scripts do.
func linkerFlags(ctx context.Context, module string, program pinned) (string, error) {
	if !strings.HasPrefix(program.pkg, "k8s.io/") {
		return "-s -w", nil
	}
	output, err := goCommand(ctx, module, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes").Output()
	if err != nil {
		return "", fmt.Errorf("find the pinned release of Kubernetes: %w", err)
	}
	release := strings.TrimSpace(string(output))
	const format = "-s -w -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s"
	return fmt.Sprintf(format, "k8s.io/component-base/version", release, strings.Split(release, ".")[1]), nil
}

func (b *builder) build(ctx context.Context, what, dir string, args ...string) error {
	command := goCommand(ctx, dir, append([]string{"build", "-v"}, args...)...)
	output, err := command.StderrPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	var (
		errorOutput       bytes.Buffer
		modules, packages int
		began, lastReport = time.Now(), time.Now()
	)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch line := lines.Text(); {
		case strings.HasPrefix(line, "go: downloading"):
			modules++
		case strings.ContainsAny(line, " :"):
			fmt.Fprintln(&errorOutput, line)
		default:
			packages++
		}
		if time.Since(lastReport) > 15*time.Second {
			lastReport = time.Now()
			fmt.Fprintf(b.progress, "  %s: %d modules fetched, %d packages compiled, %s\n",
				what, modules, packages, time.Since(began).Round(time.Second))
		}
	}
	if err := command.Wait(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", what, err, &errorOutput)
	}
	return nil
}

func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if slices.Contains(args, "-race") {
		command.Env = append(command.Env, "CGO_ENABLED=1")
	}
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command
}
