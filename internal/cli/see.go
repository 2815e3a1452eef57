package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// forPrograms returns the object as "kubectl get -o yaml" prints it.
func forPrograms(w explain.Worker) v1alpha1.WorkerDeployment {
	object := *w.WorkerDeployment
	object.ManagedFields = nil
	return object
}

func getCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "get",
		Short: "Show a rollout on one screen",
		Long: "Show the state, the steps, the traffic, the analysis, the dependencies, and each\n" +
			"version with its queues and pods.",
		Example: "  rollcall get orders\n  rollcall get wd/orders --watch",
	}
	output, live := outputFlag(command), command.Flags().BoolP("watch", "w", false, "redraw it until interrupted")
	command.MarkFlagsMutuallyExclusive("output", "watch")
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		w, err := c.worker(ctx, name)
		if err != nil {
			return err
		}
		w = c.addPodsAndController(ctx, w)
		if *live {
			return c.watchOne(ctx, command.OutOrStdout(), w)
		}
		return output.print(command, forPrograms(w), func(s *view.Screen) { s.Get(w) })
	})
}

// watchOne redraws every second, because the time left changes that often.
func (c *cluster) watchOne(ctx context.Context, out io.Writer, w explain.Worker) error {
	return redraw(ctx, out, time.Second, func(s *view.Screen) (string, error) {
		next, err := c.worker(ctx, w.Name)
		if _, gone := errors.AsType[missing](err); gone {
			return "", Failed(fmt.Errorf("%s was deleted", w.Name))
		} else if err == nil {
			w = c.addPodsAndController(ctx, next)
		} else {
			w.Notes = outOfDate(err)
		}
		s.Get(w)
		return fmt.Sprint(w.ResourceVersion, w.NoController, w.Notes), nil
	})
}

func historyCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "history", Short: "Show the last rollouts, and how each ended", Example: "  rollcall history orders",
	}
	output := outputFlag(command)
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		w, err := c.worker(ctx, name)
		if err != nil {
			return err
		}
		return output.print(command, append([]v1alpha1.RolloutRecord{}, w.Status.History...),
			func(s *view.Screen) { s.History(w) })
	})
}

func whyCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "why",
		Short: "Say why a rollout is stuck, and what to run next",
		Long: "Name the root cause, the chain that leads to it, and the next command to run. For a\n" +
			"healthy object, say what keeps each old version.",
		Example: "  rollcall why orders",
	}
	output := outputFlag(command)
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		w, err := c.worker(ctx, name)
		if err != nil {
			return err
		}
		w = c.addPodsAndController(ctx, w)
		explanation := c.why(ctx, w, nil)
		return output.print(command, explanation, func(s *view.Screen) { s.Why(w, explanation) })
	})
}

// why follows dependencies on other WorkerDeployments, but never back to one in path.
func (c *cluster) why(ctx context.Context, w explain.Worker, path []string) explain.Explanation {
	var awaited *explain.Explanation
	if name := w.AwaitedWorker(); name != "" && !slices.Contains(path, name) {
		if other, err := c.worker(ctx, name); err == nil {
			awaited = new(c.why(ctx, c.addPodsAndController(ctx, other), append(path, w.Name)))
		}
	}
	return explain.Why(w, awaited, time.Now())
}

func (c *cluster) connection(
	ctx context.Context, namespace string, ref state.ConnectionRef,
) (*v1alpha1.ConnectionSpec, error) {
	var (
		own    v1alpha1.Connection
		shared v1alpha1.ClusterConnection
	)
	object, spec := client.Object(&own), &own.Spec
	if ref.Cluster {
		object, spec, namespace = &shared, &shared.Spec, ""
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, object); err != nil {
		return nil, err
	}
	return spec, nil
}
