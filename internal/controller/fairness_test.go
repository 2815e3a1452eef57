package controller

import (
	"context"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestOneNamespaceCannotUseAllWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		limited := LimitPerNamespace(reconcile.Func(func(_ context.Context, r reconcile.Request) (reconcile.Result, error) {
			if r.Name == "hangs" {
				<-release
			}
			return reconcile.Result{}, nil
		}))
		runs := func(namespace, name string) bool {
			result, _ := limited.Reconcile(t.Context(), RequestFor(namespace, name)[0])
			return result.IsZero()
		}
		for range workersPerNamespace {
			go runs("busy", "hangs")
		}
		if synctest.Wait(); runs("busy", "one-more") || !runs("quiet", "orders") {
			t.Error("only the busy namespace must wait")
		}
		close(release)
		if synctest.Wait(); !runs("busy", "one-more") {
			t.Error("the namespace still waits after its reconciles have ended")
		}
	})
}
