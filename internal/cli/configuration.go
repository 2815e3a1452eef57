package cli

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/workload"
)

// unseenConfigMap returns a Versioned ConfigMap that is newer than the status, or "". No generation shows such a
// change. It leaves out a ConfigMap that the user may not read.
func (c *cluster) unseenConfigMap(ctx context.Context, w explain.Worker) string {
	if w.WaitsForQuiet() {
		return ""
	}
	// A missing ConfigMap has no snapshot, so any content of it is new.
	seen := w.Target().Configuration
	if missing := w.Holds(v1alpha1.HoldConfigurationMissing); len(missing) > 0 {
		seen = nil
		for _, hold := range missing {
			if hold.Object != nil {
				seen = append(seen, v1alpha1.ConfigurationSnapshot{Source: hold.Object.Name})
			}
		}
	}
	i := slices.IndexFunc(seen, func(snapshot v1alpha1.ConfigurationSnapshot) bool {
		var live corev1.ConfigMap
		return c.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: snapshot.Source}, &live) == nil &&
			!workload.Worker{Name: w.Name}.HasContent(workload.ConfigSnapshot(snapshot), &live)
	})
	if i < 0 {
		return ""
	}
	return seen[i].Source
}
