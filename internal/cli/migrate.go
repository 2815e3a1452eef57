package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/takeover/migrate"
)

func migrateCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "migrate (FILE... | --check)",
		Short: "Rewrite manifests from the old kinds, or check a cluster for the switch",
		Long: `Rename TemporalWorkerDeployment, TemporalConnection and temporalWorkerDeploymentRef
in place. Nothing else in a file changes. If any file cannot be rewritten, no
file is changed. With "-" as the only FILE, it reads standard input and writes
standard output.

--check reads a cluster that runs temporal-worker-controller, changes nothing, and
says what a switch to Rollcall would do. It exits with 1 if pods would restart, a
field would be lost, or an object would not be served.`,
		Example: "  rollcall migrate deploy/*.yaml\n  rollcall migrate - < old.yaml > new.yaml\n  rollcall migrate --check",
	}
	output, check := outputFlag(command), command.Flags().Bool("check", false, "say what a switch would do to the cluster")
	command.RunE = func(command *cobra.Command, paths []string) error {
		switch {
		case *check == (len(paths) > 0):
			return errors.New("give files to rewrite, or --check")
		case *check:
			return checkSwitch(command, kube, *output)
		case len(paths) > 1 || paths[0] != "-":
			files, _ := expand(paths)
			return Failed(migrateFiles(files, command.OutOrStdout(), command.ErrOrStderr()))
		}
		rewritten, changes, err := rewrite(command.InOrStdin())
		if err != nil {
			return Failed(fmt.Errorf("standard input: %w", err))
		}
		warnOfLeftovers(command.ErrOrStderr(), "standard input", rewritten)
		warnOfPruning(command.ErrOrStderr(), changes)
		_, err = command.OutOrStdout().Write(rewritten)
		return err
	}
	return command
}

func migrateFiles(paths []string, out, warnings io.Writer) error {
	contents, changes := make([][]byte, len(paths)), make([]int, len(paths))
	var errs []error
	for i, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			contents[i], changes[i], err = rewrite(file)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
	}
	if len(errs) > 0 {
		return errors.Join(append(errs, errors.New("no file was changed"))...)
	}
	for i, path := range paths {
		if changes[i] > 0 {
			// Writing to the existing file keeps its mode, and does not replace a symbolic link.
			if err := os.WriteFile(path, contents[i], 0o600); err != nil {
				return err
			}
		}
		fmt.Fprintf(out, "%s: %d renamed\n", view.Safe(path), changes[i])
		warnOfLeftovers(warnings, path, contents[i])
	}
	warnOfPruning(warnings, changes...)
	return nil
}

func warnOfLeftovers(warnings io.Writer, path string, content []byte) {
	for _, line := range migrate.Leftovers(content) {
		fmt.Fprintf(warnings, "%s:%d: an old name is left here; see whether it must change too\n", view.Safe(path), line)
	}
}

func warnOfPruning(warnings io.Writer, changes ...int) {
	if slices.ContainsFunc(changes, func(n int) bool { return n > 0 }) {
		fmt.Fprintln(warnings, "Do not let a tool prune an old object until it has the label temporal.io/migrated-to-wd.\n"+
			"Deleting the object earlier could delete its workers.")
	}
}

func rewrite(in io.Reader) (rewritten []byte, changes int, err error) {
	file, err := io.ReadAll(io.LimitReader(in, manifest.MaxSize+1))
	if err != nil {
		return nil, 0, err
	}
	return migrate.Rewrite(file)
}
