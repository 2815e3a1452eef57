package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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

func listCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Args: cobra.NoArgs,
		Short:   "List WorkerDeployments, the worst first",
		Example: "  rollcall list\n  rollcall list -A -l team=payments",
	}
	output := outputFlag(command)
	everywhere := command.Flags().BoolP("all-namespaces", "A", false, "list those of all namespaces")
	query := command.Flags().StringP("selector", "l", "", "list those with these labels, such as team=payments")
	command.RunE = func(command *cobra.Command, _ []string) error {
		selector, err := labels.Parse(*query)
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		c, err := connect(kube)
		if err != nil {
			return err
		}
		list, where := listOf(workerKind), fmt.Sprintf("the namespace %q", c.namespace)
		if *everywhere {
			c.namespace, where = metav1.NamespaceAll, "any namespace"
		}
		matching := client.MatchingLabelsSelector{Selector: selector}
		if err := c.List(command.Context(), list, client.InNamespace(c.namespace), matching); err != nil {
			return explained(err)
		}
		if len(list.Items) == 0 && *output == "" {
			fmt.Fprintf(command.ErrOrStderr(), "No WorkerDeployments found in %s.\n", where)
			return nil
		}
		controllers, workers := c.controllers(command.Context()), make([]explain.Worker, len(list.Items))
		for i := range list.Items {
			workers[i] = workerOf(&list.Items[i])
			workers[i].NoController = controllers.whyNoController(workers[i])
		}
		explain.SortWorstFirst(workers)
		typed := v1alpha1.WorkerDeploymentList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []v1alpha1.WorkerDeployment{},
		}
		for _, w := range workers {
			typed.Items = append(typed.Items, forPrograms(w))
		}
		return output.print(command, typed, func(s *view.Screen) { s.List(workers, *everywhere) })
	}
	return command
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
			return c.redraw(ctx, command.OutOrStdout(), w)
		}
		return output.print(command, forPrograms(w), func(s *view.Screen) { s.Get(w) })
	})
}

// redraw reads the object every second, because the time left changes that often. If the output is not a terminal, it
// prints a new screen only when the object has changed.
func (c *cluster) redraw(ctx context.Context, out io.Writer, w explain.Worker) error {
	for drawn := ""; ; {
		screen := newScreen(out)
		screen.Get(w)
		if _, height, isTerminal := terminalSize(out); isTerminal {
			lines := strings.Split(strings.TrimSuffix(screen.String(), "\n"), "\n")
			if height > 2 && len(lines) >= height {
				lines = append(lines[:height-2], "… more, in a taller window")
			}
			const newline = ansi.EraseLineRight + "\n"
			fmt.Fprint(out, ansi.CursorHomePosition+strings.Join(lines, newline)+newline+ansi.EraseScreenBelow)
		} else if state := fmt.Sprint(w.ResourceVersion, w.NoController, w.Notes); state != drawn {
			drawn = state
			fmt.Fprintln(out, screen.String())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		next, err := c.worker(ctx, w.Name)
		if _, gone := errors.AsType[missing](err); gone {
			return Failed(fmt.Errorf("%s was deleted", w.Name))
		} else if err == nil {
			w = c.addPodsAndController(ctx, next)
		} else {
			w.Notes = []string{fmt.Sprintf("This is out of date: %v.", err)}
		}
	}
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
