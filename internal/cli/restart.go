package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// restartResult is what restart prints with --output. Its JSON is public.
type restartResult struct {
	Deployments []string `json:"deployments"`
}

func restartCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "restart",
		Short: "Restart the pods of every running version, without a new build",
		Long: "Make a rolling restart of each Deployment that has pods, for example after a key\n" +
			"was rotated, and wait for the new pods. You need permission to patch Deployments.",
		Example: "  rollcall restart orders\n  rollcall restart orders --build v1-44d7",
	}
	build := command.Flags().String("build", "", "restart only the version with this build ID")
	awaits := command.Flags().Bool("wait", true, "wait until the new pods are available")
	timeout := command.Flags().Duration("timeout", 10*time.Minute, "how long to wait; 0 for ever")
	output := outputFlag(command)
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		live, err := c.deploymentsWithPods(ctx, name, state.BuildID(*build))
		if err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`,
			workload.AnnotationRestartedAt, time.Now().Format(time.RFC3339Nano))
		var errs []error
		result := restartResult{Deployments: []string{}}
		for _, deployment := range live {
			if deployment.Spec.Paused {
				errs = append(errs, Failed(fmt.Errorf("the Deployment %s is paused, so it was not restarted", deployment.Name)))
			} else if err := c.Patch(ctx, &deployment, client.RawPatch(types.MergePatchType, patch)); err != nil {
				errs = append(errs, err)
			} else if result.Deployments = append(result.Deployments, deployment.Name); *output == "" {
				fmt.Fprintf(command.OutOrStdout(), "deployment.apps/%s restarted\n", deployment.Name)
			}
		}
		if *awaits {
			errs = append(errs, within(ctx, *timeout, func(ctx context.Context) error {
				return c.awaitDeployments(ctx, result.Deployments)
			}, fmt.Sprintf(`not all new pods are available; see "rollcall get %s -n %s"`, name, c.namespace)))
		}
		return errors.Join(append(errs, output.print(command, result, func(*view.Screen) {}))...)
	})
}

// deploymentsWithPods returns those of all versions if build is empty.
func (c *cluster) deploymentsWithPods(
	ctx context.Context, name string, build state.BuildID,
) ([]appsv1.Deployment, error) {
	w, err := c.worker(ctx, name)
	if err != nil {
		return nil, err
	}
	var deployments appsv1.DeploymentList
	if err := c.children(ctx, w, &deployments); err != nil {
		return nil, err
	}
	worker := state.ParseSpec(w.WorkerDeployment).Worker
	live := slices.DeleteFunc(deployments.Items, func(d appsv1.Deployment) bool {
		return !worker.Claims(&d) || ptr.Deref(d.Spec.Replicas, 1) == 0 || build != "" && workload.BuildOf(&d) != build
	})
	switch {
	case len(live) > 0:
		return live, nil
	case build != "":
		return nil, Failed(fmt.Errorf(`%s has no version %q with pods; "rollcall get" lists the versions`, name, build))
	}
	return nil, Failed(fmt.Errorf("no version of %s has pods", name))
}

// awaitDeployments waits as "kubectl rollout status" does. It also survives an unreachable API server.
func (c *cluster) awaitDeployments(ctx context.Context, names []string) error {
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			var d appsv1.Deployment
			if err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, &d); err != nil {
				return client.IgnoreNotFound(err) == nil
			}
			wanted, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
			return status.ObservedGeneration >= d.Generation &&
				status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted
		})
		return len(names) == 0, nil
	})
}
