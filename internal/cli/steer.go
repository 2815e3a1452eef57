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

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

func steeringCommands(kube kubeFlags) (commands []*cobra.Command) {
	for _, verb := range steering.Verbs {
		request := &steering.Request{Verb: verb.Name}
		command := &cobra.Command{
			Use: string(verb.Name), Short: verb.Short, Long: verb.Short + ".\n" + verb.Long,
			Example: fmt.Sprintf("  rollcall %s orders", verb.Name),
		}
		if verb.TakesFull {
			command.Flags().BoolVar(&request.Full, "full", false, "skip all steps that are left")
			command.Example += fmt.Sprintf("\n  rollcall %s orders --full", verb.Name)
		}
		if verb.TakesTo {
			command.Flags().StringVar((*string)(&request.To), "to", "",
				"the build ID to serve (default the last one that was not withdrawn, aborted or rolled back from)")
			command.Example += fmt.Sprintf("\n  rollcall %s orders --to v1-44d7", verb.Name)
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

// ask makes a request for the present target, and returns the object once its status has the answer.
func (c *cluster) ask(
	ctx context.Context, name string, request *steering.Request, release *expectedRelease, timeout time.Duration,
) (w explain.Worker, err error) {
	if strings.ContainsAny(string(request.To), " \t\r\n") {
		return w, errors.New(`--to must be a build ID, as "rollcall get" lists them`)
	}
	await := func(still string, done func() bool) error {
		return within(ctx, timeout, func(ctx context.Context) error {
			return c.follow(ctx, name, func(seen explain.Worker) bool { w = seen; return done() })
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
		return w, Failed(fmt.Errorf("cannot %s: %s", request.Verb, w.Health().Message))
	}
	request.Build, request.At = state.BuildID(w.Target().BuildID), time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	object := objectOf(workerKind)
	object.SetNamespace(c.namespace)
	object.SetName(name)
	patch := client.MergeFrom(object.DeepCopy())
	object.SetAnnotations(map[string]string{request.Verb.Annotation(): request.Value()})
	if err := c.Patch(ctx, object, patch); err != nil {
		return w, err
	}
	err = await("the controller has not answered the request. The request stays until you remove the annotation "+
		request.Verb.Annotation(),
		func() bool { return request.AnsweredIn(w.Status.Answers) != nil })
	return w, err
}
