package workerdeployment

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/observe"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/release"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/revision"
	"github.com/rollcall/rollcall/internal/state"
)

// actor carries out the actions of one reconcile. It decides nothing.
type actor struct {
	*Reconciler
	item
	observed *observe.Observation
	// removedFinalizer is set once the object has lost our finalizer.
	removedFinalizer bool
}

// run performs the actions in order. A failed action does not stop the others. The exception is the routing, where each
// write needs the conflict token from the one before.
func (a *actor) run(ctx context.Context, actions []plan.Action) (outcomes []plan.Outcome) {
	token, routingFailed := a.observed.Snapshot.Routing.Value.Token, false
	// written has the Deployments that we have just written, with their new resource versions.
	written := map[string]*appsv1.Deployment{}
	for _, action := range actions {
		routes := action.Stage() == plan.StageRoute
		if routes && routingFailed {
			continue
		}
		if scale, ok := action.(plan.ScaleDeployment); ok {
			scale.Deployment = cmp.Or(written[scale.Deployment.Name], scale.Deployment)
			action = scale
		}
		outcome := a.perform(ctx, action, token)
		outcome.Action, outcome.At = action, time.Now()
		kube.LogWrite(ctx, action.String(), outcome.Err, "buildID", action.Version())
		if outcome.Deployment != nil && outcome.Err == nil {
			written[outcome.Deployment.Name] = outcome.Deployment
		}
		if routes {
			token, routingFailed = outcome.Token, outcome.Err != nil
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (a *actor) perform(ctx context.Context, action plan.Action, token []byte) (o plan.Outcome) {
	c, deployments := a.kubernetes(), &a.cache.deployments
	revisions := revision.Store{Kubernetes: c, Expectations: &a.cache.revisions, Existing: a.observed.Revisions}
	var err error
	switch action := action.(type) {
	case plan.CreateDeployment:
		o.Deployment = action.Deployment.DeepCopy()
		err = deployments.Wrote(o.Deployment, c.Cached.Create(ctx, o.Deployment))
	case plan.UpdateDeployment:
		// A Deployment without an owner may come from a deletion with --cascade=orphan that our cache has not seen.
		if metav1.IsControlledBy(action.To, a.object) && !metav1.IsControlledBy(action.From, a.object) {
			o.Err = a.confirmUnchanged(ctx)
			if o.Err != nil {
				return o
			}
		}
		o.Deployment = action.To.DeepCopy()
		err = deployments.Wrote(o.Deployment, c.Patch(ctx, action.From, o.Deployment))
	case plan.ScaleDeployment:
		if err = a.preferToStop(ctx, action.StopFirst); err != nil {
			break
		}
		o.Deployment = action.Deployment.DeepCopy()
		o.Deployment.Spec.Replicas = &action.Replicas
		err = deployments.Wrote(o.Deployment, c.Patch(ctx, action.Deployment, o.Deployment))
	case plan.DeleteDeployment:
		sameObject := client.Preconditions{UID: &action.Deployment.UID}
		err = deployments.Deleted(action.Deployment, c.Cached.Delete(ctx, action.Deployment.DeepCopy(), sameObject))
	case plan.AddFinalizer:
		err = a.cache.object.Wrote(a.object, c.SetFinalizer(ctx, a.object, true))
	case plan.RemoveFinalizer:
		err = a.removeFinalizer(ctx, action)
	case plan.SaveRevision:
		o.RevisionHash, err = revisions.Save(ctx, a.observed.Snapshot, action)
	case plan.CommitRecord:
		o.RevisionHash, err = revisions.Save(ctx, a.observed.Snapshot, action.SaveRevision)
	case plan.DeleteRevision:
		err = revisions.Delete(ctx, action.Build)
	case plan.SaveConfigSnapshot:
		if o.Backup, err = revisions.SaveSnapshot(ctx, a.observed.Snapshot.Spec.Worker, action.Snapshot); err != nil {
			a.cache.readings.ExpireConfiguration() // The source may have changed since it was read.
		}
	case plan.DeleteConfigSnapshot:
		err = revisions.DeleteSnapshot(ctx, a.observed.Snapshot.Spec.Worker, action.Backup)
	default:
		return a.performInTemporal(ctx, action, token)
	}
	o.Err = kube.Classify(err)
	return o
}

func (a *actor) performInTemporal(ctx context.Context, action plan.Action, token []byte) (o plan.Outcome) {
	s, deployment := a.observed.Snapshot, a.observed.TemporalFor(action.Version())
	switch action := action.(type) {
	case plan.StartGate:
		o.RunID, o.Err = deployment.StartGate(ctx, s.Spec.GateID(action.Build, action.Step, action.Queue), action)
	case plan.EndGate:
		o.Err = deployment.EndGate(ctx, action.Run)
	case plan.ClaimManager:
		o.Token, o.Err = deployment.ClaimManager(ctx, token)
	case plan.ClearRamp:
		o.Token, o.Err = deployment.Route(ctx, state.Route{}, token)
	case plan.SetRoute:
		o.Err = a.confirmUnchanged(ctx)
		if o.Err == nil {
			o.Token, o.Err = deployment.Route(ctx, action.Route, token)
		}
		if o.Err == nil {
			a.notifyQueueOwners(ctx, s, s.Version(action.Build))
		}
	case plan.UnsetCurrent:
		o.Token, o.Err = deployment.Route(ctx, state.Route{Share: state.All}, token)
	case plan.DeleteWorkerDeployment:
		o.Err = deployment.Delete(ctx)
	case plan.SetMetadata:
		o.Err = deployment.SetMetadata(ctx, action.Build, release.Version())
	case plan.MoveWorkflow:
		o.RunID, o.Err = deployment.MoveWorkflow(ctx, action)
	case plan.RestoreWorkflow:
		o.Err = deployment.RestoreWorkflow(ctx, action)
	case plan.UnpinWorkflow:
		o.Err = deployment.UnpinWorkflow(ctx, action.Run)
	case plan.DeleteVersion:
		o.Err = deployment.DeleteVersion(ctx, action.Build)
	default:
		panic(fmt.Sprintf("no way to perform a %T", action))
	}
	return o
}

// preferToStop gives pods a low deletion cost. The cost falls with time, so an earlier choice that was never carried
// out does not count any more.
func (a *actor) preferToStop(ctx context.Context, pods []string) error {
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d"}}}`, corev1.PodDeletionCost, -time.Now().Unix()/4))
	for _, name := range pods {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: a.object.Namespace, Name: name}}
		if err := client.IgnoreNotFound(a.kubernetes().Cached.Patch(ctx, pod, patch)); err != nil {
			return err
		}
	}
	return nil
}

// confirmUnchanged reads the object from the API server. The cache still answers while the API server is unreachable,
// so it may hide that somebody has cancelled the rollout.
func (a *actor) confirmUnchanged(ctx context.Context) *state.Error {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(kube.WorkerDeploymentKind)
	if err := a.kubernetes().Live.Get(ctx, a.key(), live); err != nil {
		return kube.Classify(err)
	}
	if live.UID == a.object.UID && live.Generation == a.object.Generation &&
		maps.Equal(live.Annotations, a.object.Annotations) {
		return nil
	}
	a.cache.object.RequireLiveRead()
	return state.Errorf(state.ErrorConflict, "the object has changed meanwhile")
}

func (a *actor) removeFinalizer(ctx context.Context, action plan.RemoveFinalizer) error {
	c := a.kubernetes()
	if err := revision.DeleteAll(ctx, c, a.key()); err != nil {
		return err
	}
	if err := a.cache.object.Wrote(a.object, client.IgnoreNotFound(c.SetFinalizer(ctx, a.object, false))); err != nil {
		return err
	}
	a.removedFinalizer = true
	a.cache.object.RequireLiveRead()
	if action.LeftBehind == "" || !a.observed.Snapshot.Spec.HasFinalizer {
		return nil
	}
	namespace := &corev1.Namespace{}
	if c.Live.Get(ctx, client.ObjectKey{Name: a.object.Namespace}, namespace) != nil {
		namespace.Name = a.object.Namespace
	}
	c.RecordEvents(ctx, namespace,
		report.Event{Warning: true, Reason: v1alpha1.ReasonTemporalStateLeftBehind, Message: action.LeftBehind})
	return nil
}
