package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/release"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

const (
	// startupTime is how long what is not known yet leaves the last process's word standing.
	startupTime = 20 * time.Second
	// A watch that keeps failing is tried again within this time.
	watchRetry = 70 * time.Second
)

// health gathers the inputs of the controller's own status. None comes from a tenant's rollout.
type health struct {
	live   client.Reader
	pod    client.ObjectKey
	pool   *temporal.Pool
	rivals *rivals
	// started is the time of the first look, which for a standby is when it becomes the leader.
	started time.Time

	synced      atomic.Bool
	watchFailed atomic.Pointer[time.Time]
}

func (h *health) observe(ctx context.Context) operatorstatus.Observation {
	if h.started.IsZero() {
		h.started = time.Now()
	}
	seen := operatorstatus.ObserveRollout(ctx, h.live, h.pod, release.Version())
	seen.Inputs = append(seen.Inputs, h.crdsAvailable(ctx), h.cachesAvailable(), h.rivals.available(), h.cachesDegraded(), h.temporalDegraded(),
		// Nothing of ours is a reason to hold up a cluster's upgrade.
		conditions.True("Controller"+operatorstatus.Upgradeable, conditions.ReasonAsExpected, ""))
	seen.RelatedObjects = []operatorstatus.ObjectReference{{Resource: "namespaces", Name: h.pod.Namespace}}
	// That is also how "rollcall why" knows which controller serves a namespace.
	for _, namespace := range h.rivals.namespaces {
		seen.RelatedObjects = append(seen.RelatedObjects, operatorstatus.ObjectReference{Group: v1alpha1.GroupVersion.Group, Resource: "workerdeployments", Namespace: namespace})
	}
	for _, resource := range release.Resources {
		seen.RelatedObjects = append(seen.RelatedObjects, operatorstatus.ObjectReference{Group: v1alpha1.GroupVersion.Group, Resource: resource})
	}
	return seen
}

func (h *health) starting() bool { return time.Since(h.started) < startupTime }

func (h *health) crdsAvailable(ctx context.Context) metav1.Condition {
	const conditionType, wayOut = "CRDs" + operatorstatus.Available, `Upgrade the chart, or run "kubectl apply --server-side --force-conflicts -f config/crd".`
	for _, resource := range release.Resources {
		crd, current, err := release.ReadCRD(ctx, h.live, resource)
		switch name := crd.Name; {
		case apierrors.IsNotFound(err), err == nil && crd.DeletionTimestamp != nil:
			return conditions.False(conditionType, "Missing", fmt.Sprintf("The CRD %s is not installed. %s", name, wayOut))
		case err != nil:
			return conditions.Unknown(conditionType, "Unreadable", fmt.Sprintf("The CRD %s cannot be read: %v.", name, kubernetesFault(err)))
		case !current:
			return conditions.False(conditionType, "Outdated", fmt.Sprintf("The CRD %s is older than this controller, or not Rollcall's. %s", name, wayOut))
		}
	}
	return conditions.True(conditionType, conditions.ReasonAsExpected, "")
}

func (h *health) cachesAvailable() metav1.Condition {
	const conditionType = "Caches" + operatorstatus.Available
	switch {
	case h.synced.Load():
		return conditions.True(conditionType, conditions.ReasonAsExpected, "")
	case h.starting():
		return conditions.Unknown(conditionType, conditions.ReasonNoData, "The controller is starting.")
	}
	return conditions.False(conditionType, "NotSynced", "Nothing is reconciled until all watches have started. Check the CRDs, and the controller's roles.")
}

func (h *health) cachesDegraded() metav1.Condition {
	const conditionType = "Caches" + operatorstatus.Degraded
	if failed := h.watchFailed.Load(); failed != nil && time.Since(*failed) < watchRetry {
		return conditions.True(conditionType, "WatchFailing", "A watch keeps failing, so changes may go unseen. The controller's log names it.")
	}
	return conditions.False(conditionType, conditions.ReasonAsExpected, "")
}

func (h *health) onWatchError(ctx context.Context, reflector *toolscache.Reflector, err error) {
	if !errors.Is(err, io.EOF) && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		h.watchFailed.Store(new(time.Now()))
	}
	toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
}

func (h *health) temporalDegraded() metav1.Condition {
	const conditionType, maxNamed = "Temporal" + operatorstatus.Degraded, 10
	servers := h.pool.Unreachable()
	switch {
	case len(servers) > 0:
		return conditions.True(conditionType, "Unreachable",
			fmt.Sprintf("Temporal cannot be reached at %s.", strings.Join(servers[:min(len(servers), maxNamed)], ", ")))
	case h.starting():
		return conditions.Unknown(conditionType, conditions.ReasonNoData, "The controller is starting.")
	}
	return conditions.False(conditionType, conditions.ReasonAsExpected, "")
}
