package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

func checkCommand(kube kubeFlags) *cobra.Command {
	request, command := &steering.Request{Verb: v1alpha1.VerbCheck}, verbCommand(steering.VerbNamed(v1alpha1.VerbCheck))
	command.Example = "  rollcall check orders"
	timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait for the controller; 0 for ever")
	output := outputFlag(command)
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		w, err := c.await(ctx, name, *timeout, "the controller has not seen the spec",
			func(w explain.Worker) bool { return w.Status.ObservedGeneration == w.Generation })
		if err != nil {
			return err
		}
		if request.Build = state.BuildID(cmp.Or(w.Current(), w.Target().BuildID)); request.Build == "" {
			return Failed(fmt.Errorf("%s has no version to check: %s", name, w.Health().Message))
		}
		_, answer, err := c.send(ctx, name, request, *timeout)
		switch {
		case err != nil:
			return err
		case !answer.Accepted:
			return output.printFailure(command, verbResult{Answer: answer}, answer.Message)
		}
		w, err = c.await(ctx, name, *timeout, "the checks have no results", func(w explain.Worker) bool {
			return w.Status.CheckRun != nil && w.Status.CheckRun.Request == answer.Value
		})
		if err != nil {
			return err
		}
		results := w.Status.CheckRun.Results
		if slices.ContainsFunc(results, func(s v1alpha1.SignalStatus) bool { return s.Result != v1alpha1.SignalPass }) {
			err = exit{code: exitFailed}
		}
		return errors.Join(err, output.print(command, verbResult{Answer: answer, Checks: results}, func(s *view.Screen) {
			s.CheckRun(string(request.Build), results)
		}))
	})
}
