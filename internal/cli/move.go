package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

const resetWarning = "Warning: a reset runs each workflow again from its start. Activities that have run, such as " +
	"charges, run again. This cannot be undone."

// mover is one run of "rollcall move". It prints progress and questions to standard error.
type mover struct {
	*cluster
	command *cobra.Command
	name    string
	request steering.Request
	output  *format
	timeout time.Duration
}

func moveCommand(kube kubeFlags) *cobra.Command {
	command := verbCommand(steering.VerbNamed(v1alpha1.VerbMove))
	command.Long += "\n\nExit codes: 0 when the move has completed, 1 if it was refused, stopped or has failed."
	command.Example = "  rollcall move orders --from v2-86b6\n" +
		"  rollcall move orders --from v2-86b6 --stuck --type Order --dry-run\n  rollcall move orders --stop"
	m := &mover{command: command, request: steering.Request{Verb: v1alpha1.VerbMove}, output: outputFlag(command)}
	flags, r := command.Flags(), &m.request
	flags.StringVar((*string)(&r.Build), "from", "", "the build ID that the workflows leave")
	flags.StringVar((*string)(&r.To), "to", "", "the build ID that they move to (default the current version)")
	flags.StringArrayVar(&r.Types, "type", nil, "only workflows of this type; may be repeated")
	flags.StringArrayVar(&r.WorkflowIDs, "workflow-id", nil, "only the workflow with this ID; may be repeated")
	flags.BoolVar(&r.Stuck, "stuck", false, "only workflows whose workflow task or activity keeps failing")
	flags.BoolVar(&r.Reset, "reset", false, "run the workflows again from their start, with their activities")
	flags.BoolVar(&r.Unchecked, "unchecked", false, "go on even if no workflow has a task to check the new version with")
	flags.BoolVar(&r.DryRun, "dry-run", false, "only show what would move")
	flags.DurationVar(&m.timeout, "timeout", 0, "how long to wait for the end of the move; 0 for ever")
	yes := flags.BoolP("yes", "y", false, "do not ask before acting")
	stop := flags.Bool("stop", false, "stop the running move")
	for _, other := range []string{"from", "dry-run"} {
		command.MarkFlagsMutuallyExclusive("stop", other)
	}
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		m.cluster, m.name = c, name
		if *stop {
			return m.stop(ctx)
		}
		return m.run(ctx, *yes)
	})
}

func (m *mover) say(text string) { fmt.Fprintln(m.command.ErrOrStderr(), view.Safe(text)) }

func (m *mover) stopCommand() string {
	return "rollcall move " + m.name + " -n " + m.namespace + " --stop"
}

func (m *mover) run(ctx context.Context, confirmed bool) error {
	r := m.request
	if slices.Contains(r.Types, "") || slices.Contains(r.WorkflowIDs, "") {
		return errors.New("--type and --workflow-id must not be empty; leave them out to select all workflows")
	}
	if err := cmp.Or(checkBuildFlag("from", r.Build, true), checkBuildFlag("to", r.To, false)); err != nil {
		return err
	}
	if !confirmed && !r.DryRun {
		r.DryRun = true
		result, err := m.ask(ctx, r)
		if err != nil {
			return err
		}
		// With --stuck, the total is an estimate. It may be zero although there is something to move.
		counted := result.Move
		if counted == nil || counted.Phase != v1alpha1.MoveCompleted || counted.Total == 0 && !r.Stuck {
			return m.finish(result)
		}
		if err := m.confirm(ctx, result.Move); err != nil {
			return err
		}
		r.DryRun, r.To = false, state.BuildID(result.Move.To) // The answer was about that version.
	} else if r.Reset {
		m.say(resetWarning)
	}
	result, err := m.ask(ctx, r)
	if err != nil {
		return err
	}
	return m.finish(result)
}

func (m *mover) confirm(ctx context.Context, counted *v1alpha1.MoveStatus) error {
	screen := newScreen(m.command.ErrOrStderr())
	screen.MoveResult(counted)
	if m.request.Reset {
		screen.Say(resetWarning)
	}
	fmt.Fprint(m.command.ErrOrStderr(), screen.String(), "Go on? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(m.command.InOrStdin()).ReadString('\n') // It is empty if there is no input.
		typed <- line
	}()
	select {
	case <-ctx.Done():
	case line := <-typed:
		if line == "" {
			return errors.New("there was no answer, and nothing was moved; in a script, add --yes")
		} else if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
			return nil
		}
	}
	return Failed(errors.New("nothing was moved"))
}

// ask makes a request, and follows the move to its end. The result has no move if the request was refused.
func (m *mover) ask(ctx context.Context, request steering.Request) (result verbResult, err error) {
	w, err := m.worker(ctx, m.name)
	if err != nil {
		return result, err
	}
	if running := w.Status.Move; w.Moving() {
		return result, Failed(fmt.Errorf("a move from %s to %s is running; wait for it, or run %q",
			running.From, running.To, m.stopCommand()))
	}
	_, result.Answer, err = m.send(ctx, m.name, &request, cmp.Or(m.timeout, time.Minute))
	if err == nil && result.Answer.Accepted {
		result.Move, err = m.awaitEnd(ctx, request.Value(), m.timeout, "the move has not ended, and goes on")
	}
	return result, err
}

func (m *mover) awaitEnd(
	ctx context.Context, request string, timeout time.Duration, still string,
) (last *v1alpha1.MoveStatus, err error) {
	replaced, told := false, ""
	_, err = m.await(ctx, m.name, timeout, still, func(w explain.Worker) bool {
		move := w.Status.Move
		if replaced = move == nil || move.Request != request; replaced {
			return true
		}
		if last = move; move.EndedAt == nil && move.Message != told && !move.DryRun {
			told = move.Message
			m.say(time.Now().Format(time.TimeOnly) + " " + told)
		}
		return move.EndedAt != nil
	})
	switch {
	case ctx.Err() != nil:
		return nil, Failed(fmt.Errorf("the move goes on; to stop it, run %q", m.stopCommand()))
	case err == nil && replaced:
		return nil, Failed(fmt.Errorf(`another move has begun; see "rollcall history %s -n %s"`, m.name, m.namespace))
	}
	return last, err
}

func (m *mover) finish(result verbResult) error {
	switch {
	case result.Move == nil:
		return m.output.printFailure(m.command, result, result.Answer.Message)
	case result.Move.Phase != v1alpha1.MoveCompleted:
		return m.output.printFailure(m.command, result, result.Move.Message)
	}
	return m.output.print(m.command, result, func(s *view.Screen) { s.MoveResult(result.Move) })
}

// stop also cancels a request that has no answer yet.
func (m *mover) stop(ctx context.Context) error {
	w, err := m.worker(ctx, m.name)
	if err != nil {
		return err
	}
	if err := m.annotate(ctx, m.name, v1alpha1.VerbMove, nil); err != nil {
		return err
	}
	if w.Status.Move == nil || w.Status.Move.EndedAt != nil {
		return m.output.print(m.command, verbResult{}, func(s *view.Screen) { s.Say("No move is running.") })
	}
	move, err := m.awaitEnd(ctx, w.Status.Move.Request, cmp.Or(m.timeout, 2*time.Minute),
		"the move has not ended; it moves no more workflows, and ends when Temporal can be reached")
	if err != nil {
		return err
	}
	return m.output.print(m.command, verbResult{Move: move}, func(s *view.Screen) { s.MoveResult(move) })
}
