package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
)

func listCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Args: cobra.NoArgs,
		Short:   "List WorkerDeployments, the worst first",
		Example: "  rollcall list\n  rollcall list -A -l team=payments --watch",
	}
	output, live := outputFlag(command), command.Flags().BoolP("watch", "w", false, "redraw it until interrupted")
	command.MarkFlagsMutuallyExclusive("output", "watch")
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
		ctx, where := command.Context(), fmt.Sprintf("the namespace %q", c.namespace)
		if *everywhere {
			c.namespace, where = metav1.NamespaceAll, "any namespace"
		}
		workers, err := c.workers(ctx, selector)
		switch {
		case err != nil:
			return err
		case *live:
			return redraw(ctx, command.OutOrStdout(), watchInterval(len(workers)), func(s *view.Screen) (string, error) {
				var notes []string
				if next, err := c.workers(ctx, selector); err == nil {
					workers = next
				} else {
					notes = outOfDate(err)
				}
				s.List(workers, *everywhere)
				s.Notes(notes)
				return fmt.Sprint(versionsOf(workers), notes), nil
			})
		case len(workers) == 0 && *output == "":
			fmt.Fprintf(command.ErrOrStderr(), "No WorkerDeployments found in %s.\n", where)
			return nil
		}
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

// watchInterval limits the load on the API server to about 100 objects a second.
func watchInterval(objects int) time.Duration {
	return max(2*time.Second, time.Duration(objects)*time.Second/100)
}

func versionsOf(workers []explain.Worker) (versions []string) {
	for _, w := range workers {
		versions = append(versions, w.ResourceVersion, w.NoController)
	}
	return versions
}

// workers returns the worst first.
func (c *cluster) workers(ctx context.Context, selector labels.Selector) ([]explain.Worker, error) {
	list := listOf(workerKind)
	err := c.List(ctx, list, client.InNamespace(c.namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil || len(list.Items) == 0 {
		return nil, explained(err)
	}
	controllers, workers := c.controllers(ctx), make([]explain.Worker, len(list.Items))
	for i := range list.Items {
		workers[i] = workerOf(&list.Items[i])
		workers[i].NoController = controllers.whyNoController(workers[i])
	}
	explain.SortWorstFirst(workers)
	return workers, nil
}
