package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/migrate"
)

func migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate FILE...",
		Short: "Rewrite manifests from the old kinds, in place",
		Long: `Rewrite TemporalWorkerDeployment, TemporalConnection and temporalWorkerDeploymentRef to their present
names. Nothing else in a file changes, and no file does unless all can be rewritten. With "-" as the
only FILE, it reads standard input and writes standard output.`,
		Example: "  rollcall migrate deploy/*.yaml\n  rollcall migrate - < old.yaml > new.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) > 1 || paths[0] != "-" {
				return migrateFiles(paths, command.OutOrStdout())
			}
			rewritten, _, err := rewrite(command.InOrStdin())
			if err != nil {
				return fmt.Errorf("standard input: %w", err)
			}
			_, err = command.OutOrStdout().Write(rewritten)
			return err
		},
	}
}

func migrateFiles(paths []string, out io.Writer) error {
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
			// The file exists, so it keeps its mode, and a link stays a link.
			if err := os.WriteFile(path, contents[i], 0o600); err != nil {
				return err
			}
		}
		fmt.Fprintf(out, "%s: %d renamed\n", path, changes[i])
	}
	return nil
}

func rewrite(in io.Reader) (rewritten []byte, changes int, err error) {
	file, err := io.ReadAll(io.LimitReader(in, migrate.MaxSize+1))
	if err != nil {
		return nil, 0, err
	}
	return migrate.Rewrite(file)
}
