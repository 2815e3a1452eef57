package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/rollout"
)

func steeringCommands(kube kubeFlags) (commands []*cobra.Command) {
	for _, each := range []struct {
		verb        v1alpha1.Verb
		short, long string
	}{
		{v1alpha1.VerbPause, "Hold a rollout where it is", "The analysis goes on, and may still withdraw the version."},
		{v1alpha1.VerbResume, "Let a paused rollout go on", "A step whose time ran out during the pause ends at once."},
		{v1alpha1.VerbPromote, "End the present step, or make a Manual rollout live", "It also ends a pause. Workers, the gate and dependencies are still waited for."},
		{v1alpha1.VerbAbort, "Take all traffic off a version that is rolling out", "That build gets no traffic until somebody retries, even if it is applied again."},
		{v1alpha1.VerbRetry, "Start a stalled rollout again", "The gate and the analysis run again."},
		{v1alpha1.VerbRollback, "Serve an older version, without changing the spec", "That version gets its pods back first. The object stays Stalled until the spec\nmoves on, or somebody retries."},
	} {
		request := &rollout.Request{Verb: each.verb}
		command := &cobra.Command{Use: string(each.verb), Short: each.short, Long: each.short + ".\n" + each.long, Example: fmt.Sprintf("  rollcall %s orders", each.verb)}
		if each.verb == v1alpha1.VerbPromote {
			command.Flags().BoolVar(&request.Full, "full", false, "skip all steps that are left")
			command.Example += "\n  rollcall promote orders --full"
		}
		if each.verb == v1alpha1.VerbRollback {
			command.Flags().StringVar((*string)(&request.To), "to", "", "the build ID to serve (default the last one that was not withdrawn, aborted or rolled back from)")
			command.Example += "\n  rollcall rollback orders --to v1-44d7"
		}
		timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait for the controller; 0 for ever")
		release := releaseFlag(command)
		commands = append(commands, named(kube, command, func(ctx context.Context, c *cluster, name string) error {
			w, err := c.ask(ctx, name, request, release, *timeout)
			if err != nil {
				return err
			}
			answer := request.AnsweredIn(w.Status.Answers)
			if !answer.Accepted {
				return Failed(errors.New(answer.Message))
			}
			return show(command, func(s *view.Screen) {
				s.Say("%s", answer.Message)
				s.Summary(w)
				s.Pinned(w)
			})
		}))
	}
	return commands
}

// ask ties a request to the present target, and returns the object once it has the answer.
func (c *cluster) ask(ctx context.Context, name string, request *rollout.Request, release *expectedRelease, timeout time.Duration) (w view.Worker, err error) {
	if strings.ContainsAny(string(request.To), " \t\r\n") {
		return w, errors.New(`--to must be a build ID, as "rollcall get" lists them`)
	}
	await := func(still string, content func() bool) error {
		return within(ctx, timeout, func(ctx context.Context) error {
			return c.follow(ctx, name, func(seen view.Worker) bool { w = seen; return content() })
		}, still+`; see "rollcall why `+name+" -n "+c.namespace+`"`)
	}
	var otherRelease error
	err = await("the controller has not seen the spec, and nothing was asked of it", func() bool {
		otherRelease = release.check(w)
		return otherRelease != nil || w.Status.ObservedGeneration == w.Generation
	})
	if err = cmp.Or(err, otherRelease); err != nil {
		return w, err
	}
	if w.Target().BuildID == "" {
		return w, Failed(fmt.Errorf("cannot %s: %s", request.Verb, w.Verdict().Message))
	}
	request.Build, request.At = rollout.BuildID(w.Target().BuildID), time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	object := objectOf(workerKind)
	object.SetNamespace(c.namespace)
	object.SetName(name)
	patch := client.MergeFrom(object.DeepCopy())
	object.SetAnnotations(map[string]string{request.Verb.Annotation(): request.Value()})
	if err := c.Patch(ctx, object, patch); err != nil {
		return w, err
	}
	err = await("the controller has not taken the request up. It stands until you remove the annotation "+request.Verb.Annotation(),
		func() bool { return request.AnsweredIn(w.Status.Answers) != nil })
	return w, err
}
