// Package cli implements the rollcall command line. The commands need only a kubeconfig, and never call
// Temporal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/release"
)

// The exit codes other than 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitTimeout = 3
)

// exit is an error with an exit code. Any other error is treated as a usage or access error, and gives
// exitUsage.
type exit struct {
	code int
	// error is nil if the command has already printed the failure.
	error
}

func (e exit) Error() string { return fmt.Sprint(e.error) }

// Failed gives an error the exit code 1, which means that the operation failed. Errors without it count as usage
// or access errors.
func Failed(err error) error {
	if err == nil {
		return nil
	}
	return exit{exitFailed, err}
}

// NewRoot returns the root command with all subcommands, including the given controller command.
func NewRoot(controller *cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:           "rollcall",
		Short:         "Roll out Temporal workers on Kubernetes, version by version",
		Version:       release.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	kube := genericclioptions.NewConfigFlags(true)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"See:", []*cobra.Command{
			listCommand(kube), getCommand(kube), statusCommand(kube), whyCommand(kube),
			historyCommand(kube), logsCommand(kube), planCommand(kube), checkCommand(kube), dashboardCommand(kube),
		}},
		{"Steer:", steeringCommands(kube)},
		{"Repair:", []*cobra.Command{moveCommand(kube), wakeCommand(kube), restartCommand(kube)}},
		{"Install:", []*cobra.Command{doctorCommand(kube), migrateCommand(kube)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			addConnectionFlags(command, kube)
			root.AddCommand(command)
		}
	}
	controller.GroupID = "Install:"
	notify := notifyCommand(kube)
	notify.GroupID = "Install:"
	root.AddCommand(controller, notify, &cobra.Command{
		Use: "version", Short: "Print this program's release", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) { fmt.Fprintln(command.OutOrStdout(), release.Version()) },
	})
	return root
}

// Execute runs a command line, and returns the exit code. The program name tells whether kubectl runs the binary
// as a plugin (kubectl-rollcall) or for shell completion (kubectl_complete-rollcall).
func Execute(ctx context.Context, root *cobra.Command, program string, args []string) int {
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if strings.HasPrefix(program, "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rollcall"}
		for _, command := range root.Commands() {
			for _, command := range append(slices.Clone(command.Commands()), command) {
				command.Example = strings.ReplaceAll(command.Example, " rollcall ", " kubectl rollcall ")
			}
		}
	}
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	outcome, coded := errors.AsType[exit](err)
	if err == nil {
		return 0
	} else if !coded {
		outcome = exit{exitUsage, err}
	}
	if outcome.error != nil {
		lines := strings.Split(strings.TrimSpace(outcome.Error()), "\n")
		for i := range lines {
			lines[i] = view.Safe(strings.ReplaceAll(lines[i], "\t", "  "))
		}
		fmt.Fprintln(root.ErrOrStderr(), "error:", strings.Join(lines, "\n"))
	}
	return outcome.code
}
