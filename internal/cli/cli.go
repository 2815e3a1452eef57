// Package cli holds the commands that people type. They need a kubeconfig, and never call Temporal.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/release"
)

// The exit codes, beside 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitTimeout = 3
)

// exit is an error with its own code. Any other is one of usage or access.
type exit struct {
	code int
	// error is nil if all has been said.
	error
}

func (e exit) Error() string { return fmt.Sprint(e.error) }

// Failed marks an error as an outcome, and not as a mistake in the command or a lack of access.
func Failed(err error) error {
	if err == nil {
		return nil
	}
	return exit{exitFailed, err}
}

// NewRoot returns all commands, with the controller's among them.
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
		{"See:", []*cobra.Command{listCommand(kube), getCommand(kube), statusCommand(kube), whyCommand(kube), historyCommand(kube), logsCommand(kube), planCommand(kube)}},
		{"Steer:", append(steeringCommands(kube), restartCommand(kube))},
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
	root.AddCommand(controller, &cobra.Command{
		Use: "version", Short: "Print this program's release", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) { fmt.Fprintln(command.OutOrStdout(), release.Version()) },
	})
	return root
}

// Execute runs a command line, and returns the exit code. The program's own name says whether kubectl
// runs it as a plugin, or asks it to complete a word.
func Execute(ctx context.Context, root *cobra.Command, program string, args []string) int {
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if strings.HasPrefix(program, "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rollcall"}
		for _, command := range root.Commands() {
			command.Example = strings.ReplaceAll(command.Example, " rollcall ", " kubectl rollcall ")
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

// terminalSize is zero for what is no terminal.
func terminalSize(out io.Writer) (width, height int, isTerminal bool) {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, 0, false
	}
	width, height, _ = term.GetSize(int(file.Fd())) // Then the defaults hold.
	return width, height, true
}

func newScreen(out io.Writer) *view.Screen {
	const usualWidth, narrowest = 80, 40
	width, _, isTerminal := terminalSize(out)
	if width == 0 {
		width, _ = strconv.Atoi(os.Getenv("COLUMNS")) // Unset is 0.
	}
	if width <= 0 {
		width = usualWidth
	}
	colour := isTerminal && os.Getenv("TERM") != "dumb" || os.Getenv("CLICOLOR_FORCE") == "1"
	return &view.Screen{Width: max(width, narrowest), Colour: colour && os.Getenv("NO_COLOR") == "", Now: time.Now()}
}

// show draws one screen.
func show(command *cobra.Command, draw func(*view.Screen)) error {
	screen := newScreen(command.OutOrStdout())
	draw(screen)
	_, err := io.WriteString(command.OutOrStdout(), screen.String())
	return err
}

// format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "json|yaml" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("must be json or yaml")
	}
	*f = format(value)
	return nil
}

func outputFlag(command *cobra.Command) *format {
	f := new(format)
	command.Flags().VarP(f, "output", "o", "print for a program, not a person")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)) // The flag is there.
	return f
}

// print writes the value for a program, or else draws a screen.
func (f format) print(command *cobra.Command, value any, draw func(*view.Screen)) error {
	if f == "" {
		return show(command, draw)
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	// JSON itself escapes only the controls of ASCII.
	var text strings.Builder
	for _, r := range string(data) + "\n" {
		if r == '\n' || unicode.IsGraphic(r) || utf16.RuneLen(r) > 1 {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, `\u%04x`, r)
		}
	}
	if data = []byte(text.String()); f == "yaml" {
		if data, err = yaml.JSONToYAML(data); err != nil {
			return err
		}
	}
	_, err = command.OutOrStdout().Write(data)
	return err
}
