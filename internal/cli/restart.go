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
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/state"
)

func restartCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "restart",
		Short: "Restart the pods of every running version, without a new build",
		Long: "Start a rolling restart of each Deployment that has pods, for example after a\n" +
			"key was rotated. You need permission to patch Deployments.",
		Example: "  rollcall restart orders",
	}
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		w, err := c.worker(ctx, name)
		if err != nil {
			return err
		}
		var deployments appsv1.DeploymentList
		if err := c.children(ctx, w, &deployments); err != nil {
			return err
		}
		worker := state.ParseSpec(w.WorkerDeployment).Worker
		live := slices.DeleteFunc(deployments.Items, func(d appsv1.Deployment) bool {
			return !worker.Claims(&d) || ptr.Deref(d.Spec.Replicas, 1) == 0
		})
		if len(live) == 0 {
			return Failed(fmt.Errorf("no version of %s has pods", name))
		}
		patch := fmt.Appendf(nil,
			`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`,
			time.Now().Format(time.RFC3339Nano))
		var errs []error
		for _, deployment := range live {
			if deployment.Spec.Paused {
				errs = append(errs, Failed(fmt.Errorf("the Deployment %s is paused, so it was not restarted", deployment.Name)))
			} else if err := c.Patch(ctx, &deployment, client.RawPatch(types.MergePatchType, patch)); err != nil {
				errs = append(errs, err)
			} else {
				fmt.Fprintf(command.OutOrStdout(), "deployment.apps/%s restarted\n", deployment.Name)
			}
		}
		return errors.Join(errs...)
	})
}
