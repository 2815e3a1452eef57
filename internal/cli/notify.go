package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
)

func notifyCommand(kube kubeFlags) *cobra.Command {
	test := &cobra.Command{
		Use:   "test NOTIFIER",
		Short: "Have the controller send a sample message",
		Long: `Have the controller send a sample message through a Notifier.
It exits with 1, and says why, if the receiver does not accept it.`,
		Example: "  rollcall notify test slack -n shop\n  rollcall notify test platform --cluster-wide",
		Args:    cobra.ExactArgs(1),
	}
	addConnectionFlags(test, kube)
	clusterWide := test.Flags().Bool("cluster-wide", false, "the name is that of a ClusterNotifier")
	timeout := test.Flags().Duration("timeout", time.Minute, "how long to wait for the controller; 0 for ever")
	test.RunE = func(command *cobra.Command, args []string) error {
		c, err := connect(kube)
		if err != nil {
			return err
		}
		own, shared := &rollcallv1alpha1.Notifier{}, &rollcallv1alpha1.ClusterNotifier{}
		own.Namespace, own.Name, shared.Name = c.namespace, args[0], args[0]
		object, status := client.Object(own), &own.Status
		if *clusterWide {
			object, status = shared, &shared.Status
		}
		err = within(command.Context(), *timeout,
			func(ctx context.Context) error { return c.testNotifier(ctx, object, status) },
			`the controller has not tried to send the message; see "rollcall doctor"`)
		if err != nil {
			return err
		}
		return show(command, func(s *view.Screen) { s.Say("The receiver has accepted a sample message.") })
	}
	command := &cobra.Command{Use: "notify", Short: "Test a Notifier", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(test)
	return command
}

// testNotifier returns the result of the first attempt. status is that of the object.
func (c *cluster) testNotifier(
	ctx context.Context, object client.Object, status *rollcallv1alpha1.NotifierStatus,
) error {
	request := time.Now().UTC().Format(time.RFC3339Nano)
	if err := c.setAnnotation(ctx, object, rollcallv1alpha1.AnnotationTest, &request); err != nil {
		return err
	}
	err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
		return status.Test != nil && status.Test.Request == request, err
	})
	if err != nil || status.Test.Delivered {
		return err
	}
	if ready := meta.FindStatusCondition(status.Conditions, string(v1alpha1.ConditionReady)); ready != nil {
		return Failed(fmt.Errorf("%s: %s", ready.Reason, ready.Message))
	}
	return Failed(errors.New("the message was not delivered"))
}
