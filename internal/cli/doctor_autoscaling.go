package cli

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// autoscaling warns of what limits the autoscaling of a current version. It reports nothing if there is no such limit.
func (c *checker) autoscaling(ctx context.Context) {
	c.check = "Autoscaling"
	list := listOf(workerKind)
	if apierrors.IsForbidden(c.List(ctx, list)) {
		_ = c.List(ctx, list, client.InNamespace(c.namespace)) // Other checks report a missing CRD or permission.
	}
	for i := range list.Items {
		worker := workerOf(&list.Items[i])
		if worker.Status.CurrentVersion == nil {
			continue
		}
		for _, group := range worker.Status.CurrentVersion.Autoscaling {
			for _, limit := range group.Limits {
				c.record(warning, "%s/%s: %s", worker.Namespace, worker.Name, limit.Message)
			}
		}
	}
}
