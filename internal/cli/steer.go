package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

// steeringCommands returns the commands of the verbs that are about the target.
func steeringCommands(kube kubeFlags) (commands []*cobra.Command) {
	for _, verb := range steering.Verbs {
		if !verb.AnyVersion {
			commands = append(commands, steeringCommand(kube, verb))
		}
	}
	return commands
}

func steeringCommand(kube kubeFlags, verb steering.Verb) *cobra.Command {
	request, command := &steering.Request{Verb: verb.Name}, verbCommand(verb)
	command.Example = fmt.Sprintf("  rollcall %s orders", verb.Name)
	if verb.TakesFull {
		command.Flags().BoolVar(&request.Full, "full", false, "skip all steps that are left")
		command.Example += fmt.Sprintf("\n  rollcall %s orders --full", verb.Name)
	}
	if verb.TakesTo {
		command.Flags().StringVar((*string)(&request.To), "to", "",
			"the build ID to serve (default the last one that was not withdrawn, aborted or rolled back from)")
		command.Example += fmt.Sprintf("\n  rollcall %s orders --to v1-44d7", verb.Name)
	}
	if verb.TakesStep {
		command.Flags().Float32("step", 0, "fail unless the target has this percentage of new workflows")
	}
	timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait for the controller; 0 for ever")
	release, output := releaseFlag(command), outputFlag(command)
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		if err := checkBuildFlag("to", request.To, false); err != nil {
			return err
		}
		var otherRelease error
		began := time.Now()
		w, err := c.await(ctx, name, *timeout, "the controller has not seen the spec, and nothing was asked of it",
			func(w explain.Worker) bool {
				// The request is meant for a release that is about to start. But a ConfigMap that keeps changing must not
				// block an abort.
				settled := w.Status.ObservedGeneration == w.Generation &&
					(!w.WaitsForQuiet() && c.unseenConfigMap(ctx, w) == "" || time.Since(began) > 2*state.QuietTime)
				otherRelease = release.check(w, settled)
				return otherRelease != nil || settled
			})
		if err = cmp.Or(err, otherRelease); err != nil {
			return err
		}
		if request.Build = state.BuildID(w.Target().BuildID); request.Build == "" {
			return Failed(fmt.Errorf("cannot %s: %s", request.Verb, w.Health().Message))
		}
		if verb.TakesStep {
			nameStep(command, w, request)
			request.Group = c.approverGroup(ctx, w)
		}
		w, answer, err := c.send(ctx, name, request, *timeout)
		switch {
		case err != nil:
			return err
		case !answer.Accepted:
			return output.printFailure(command, verbResult{Answer: answer}, answer.Message)
		}
		return output.print(command, verbResult{Answer: answer}, func(s *view.Screen) {
			s.Say("%s", answer.Message)
			s.Summary(w)
			s.OpenWorkflows(w)
		})
	})
}

// nameStep binds a promotion to the step that the user has seen, if any step needs an approval.
func nameStep(command *cobra.Command, w explain.Worker, request *steering.Request) {
	needsApproval := func(step v1alpha1.Step) bool { return step.Approval != nil }
	if step, _ := command.Flags().GetFloat32("step"); command.Flags().Changed("step") { // The flag is defined.
		request.Step = new(state.Percent(step))
	} else if len(w.Holds(v1alpha1.HoldApproval)) > 0 || slices.ContainsFunc(w.Spec.Rollout.Steps, needsApproval) {
		request.Step = new(state.Percent(ptr.Deref(w.Target().RampPercentage, 0)))
	}
}

// approverGroup returns a group of the user's that may approve the present step, if the step is limited to some.
func (c *cluster) approverGroup(ctx context.Context, w explain.Worker) string {
	if approvers := w.Approvers(); len(approvers) > 0 {
		for _, group := range c.user(ctx).Groups {
			if slices.Contains(approvers, group) {
				return group
			}
		}
	}
	return ""
}
