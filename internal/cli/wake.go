package cli

import (
	"context"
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

func wakeCommand(kube kubeFlags) *cobra.Command {
	request, command := &steering.Request{Verb: v1alpha1.VerbWake}, verbCommand(steering.VerbNamed(v1alpha1.VerbWake))
	command.Example = "  rollcall wake orders --build v1-44d7 --for 1h"
	command.Flags().StringVar((*string)(&request.Build), "build", "", "the build ID of the version to start")
	command.Flags().StringVar((*string)(&request.For), "for", "1h", "how long it keeps a pod, at most 7d; 0s ends that")
	timeout := command.Flags().Duration("timeout", 5*time.Minute, "how long to wait for a ready pod; 0 for ever")
	output := outputFlag(command)
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		length, err := request.For.Parse()
		if err != nil {
			return fmt.Errorf("--for: %w", err)
		}
		request.For = v1alpha1.Duration(state.FormatDuration(length))
		if err := checkBuildFlag("build", request.Build, true); err != nil {
			return err
		}
		if _, err := c.worker(ctx, name); err != nil {
			return err
		}
		asked := time.Now()
		_, answer, err := c.send(ctx, name, request, *timeout)
		switch {
		case err != nil:
			return err
		case !answer.Accepted:
			return output.printFailure(command, verbResult{Answer: answer}, answer.Message)
		}
		_, err = c.await(ctx, name, *timeout, fmt.Sprintf("version %s has no ready pod", request.Build),
			func(w explain.Worker) bool {
				v := state.ListedVersions(w.Status)[request.Build]
				notReady := func(g v1alpha1.WorkerGroupStatus) bool { return g.Pods.Ready == 0 }
				return time.Since(asked) >= length ||
					v.Pods != nil && v.Pods.Wanted > 0 && v.Pods.Ready > 0 && !slices.ContainsFunc(v.WorkerGroups, notReady)
			})
		if err != nil {
			return err
		}
		return output.print(command, verbResult{Answer: answer}, func(s *view.Screen) { s.Say("%s", answer.Message) })
	})
}
