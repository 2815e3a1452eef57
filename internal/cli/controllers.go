package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

// installation is the ControllerStatus of one Rollcall controller, and the Lease that shows whether it is
// running.
type installation struct {
	rollcallv1alpha1.ControllerStatus
	lease coordinationv1.LeaseSpec
}

func (i installation) alive() bool { return incumbent.Held(i.lease, time.Now()) }

// namespaces returns the namespaces that the controller serves. Empty means all namespaces.
func (i installation) namespaces() (namespaces []string) {
	for _, related := range i.Status.RelatedObjects {
		if related.Resource == "workerdeployments" && related.Namespace != "" {
			namespaces = append(namespaces, related.Namespace)
		}
	}
	return namespaces
}

// installations lists the controllers in a cluster. err is set if the list may be incomplete.
type installations struct {
	all []installation
	err error
}

func (c *cluster) controllers(ctx context.Context) (found installations) {
	var statuses rollcallv1alpha1.ControllerStatusList
	if err := c.List(ctx, &statuses); !meta.IsNoMatchError(err) {
		found.err = err
	}
	for _, status := range statuses.Items {
		var lease coordinationv1.Lease
		if status.Name != rollcallv1alpha1.ControllerStatusName {
			continue
		}
		if err := client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(&status), &lease)); err != nil {
			found.err = err
		}
		found.all = append(found.all, installation{status, lease.Spec})
	}
	return found
}

// whyNoController returns a message if no controller serves an object. It returns "" if a controller serves the
// object, or if that cannot be determined.
func (found installations) whyNoController(w explain.Worker) string {
	const gracePeriod = 30 * time.Second
	if found.err != nil {
		changed := w.CreationTimestamp.Time
		for _, write := range w.ManagedFields {
			if write.Time != nil && write.Time.After(changed) {
				changed = write.Time.Time
			}
		}
		if w.Status.ObservedGeneration != w.Generation && time.Since(changed) > gracePeriod {
			return "No controller is running, it seems: the last change was not reconciled. The status is out of date."
		}
		return ""
	}
	why, starting := "", false
	for _, i := range found.all {
		if served := i.namespaces(); len(served) > 0 && !slices.Contains(served, w.Namespace) {
			continue
		}
		switch available := meta.FindStatusCondition(i.Status.Conditions, "Available"); {
		case available == nil:
			starting = starting || i.alive() // The controller has not reported its namespaces yet.
		case !i.alive():
			why = fmt.Sprintf("No controller is running: the controller in the namespace %s has stopped. "+
				"The status may be out of date.", i.Namespace)
		case available.Status == "False" && w.Status.ObservedGeneration != w.Generation:
			why = "The controller is running, but is not reconciling. " + available.Message
		default:
			return ""
		}
	}
	if why == "" && !starting {
		return fmt.Sprintf("No controller is running for the namespace %s.", w.Namespace)
	}
	return why
}
