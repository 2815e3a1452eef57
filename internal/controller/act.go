package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/release"
	"github.com/rollcall/rollcall/internal/rollout"
)

// act runs the actions in order, and decides nothing. One that fails stops no other, but for routing
// writes, each of which needs the token of the one before.
func (p *pass) act(ctx context.Context, actions []rollout.Action) []rollout.Outcome {
	var outcomes []rollout.Outcome
	token, routingFailed := p.snapshot.Routing.Value.Token, false
	// updated holds the Deployments that we have just written, whose resource versions are new.
	updated := map[string]*appsv1.Deployment{}
	for _, action := range actions {
		routes := action.Stage() == rollout.StageRoute
		if routes && routingFailed {
			continue
		}
		if scale, ok := action.(rollout.ScaleDeployment); ok {
			scale.Deployment = cmp.Or(updated[scale.Deployment.Name], scale.Deployment)
			action = scale
		}
		outcome := p.perform(ctx, action, token)
		outcome.Action, outcome.At = action, time.Now()
		logAction(ctx, outcome)
		if outcome.Deployment != nil && outcome.Err == nil {
			updated[outcome.Deployment.Name] = outcome.Deployment
		}
		if routes {
			token, routingFailed = outcome.Token, outcome.Err != nil
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (p *pass) perform(ctx context.Context, action rollout.Action, token []byte) (o rollout.Outcome) {
	switch a := action.(type) {
	case rollout.CreateDeployment:
		o.Deployment = a.Deployment.DeepCopy()
		o.Err = kubernetesFault(p.memory.deployments.wrote(o.Deployment, p.cached.Create(ctx, o.Deployment)))
	case rollout.UpdateDeployment:
		// A child without an owner may be one that --cascade=orphan has just set free.
		if metav1.IsControlledBy(a.To, p.object) && !metav1.IsControlledBy(a.From, p.object) {
			if o.Err = p.confirmUnchanged(ctx); o.Err != nil {
				return o
			}
		}
		o.Deployment, o.Err = p.patch(ctx, a.From, a.To)
	case rollout.ScaleDeployment:
		scaled := *a.Deployment
		scaled.Spec.Replicas = &a.Replicas
		o.Deployment, o.Err = p.patch(ctx, a.Deployment, &scaled)
	case rollout.DeleteDeployment:
		err := p.cached.Delete(ctx, a.Deployment.DeepCopy(), client.Preconditions{UID: &a.Deployment.UID})
		o.Err = kubernetesFault(p.memory.deployments.deleted(a.Deployment, err))
	case rollout.AddFinalizer:
		o.Err = kubernetesFault(p.memory.status.wrote(p.object, p.setFinalizer(ctx, p.object, true)))
	case rollout.RemoveFinalizer:
		o.Err = kubernetesFault(p.release(ctx, a))
	case rollout.SaveRevision:
		o.RevisionHash, o.Err = p.remember(ctx, a)
	case rollout.CommitRecord:
		o.RevisionHash, o.Err = p.remember(ctx, a.SaveRevision)
	case rollout.DeleteRevision:
		o.Err = kubernetesFault(p.forget(ctx, p.revisions[a.Build]))
	default:
		return p.performInTemporal(ctx, action, token)
	}
	return o
}

func (p *pass) performInTemporal(ctx context.Context, action rollout.Action, token []byte) (o rollout.Outcome) {
	temporal := p.temporal[p.homeOf(p.snapshot.Version(action.Version()))]
	switch a := action.(type) {
	case rollout.StartGate:
		o.RunID, o.Err = temporal.StartGate(ctx, p.snapshot.Spec.Worker.GateID(a.Build, a.Queue), a)
	case rollout.EndGate:
		o.Err = temporal.EndGate(ctx, a.Run)
	case rollout.ClaimManager:
		o.Token, o.Err = temporal.ClaimManager(ctx, token)
	case rollout.ClearRamp:
		o.Token, o.Err = temporal.Route(ctx, rollout.Route{}, token)
	case rollout.Grow:
		if o.Err = p.confirmUnchanged(ctx); o.Err == nil {
			o.Token, o.Err = temporal.Route(ctx, a.Route, token)
		}
		if o.Err == nil {
			p.tellFormerOwners(ctx, p.snapshot.Version(a.Build))
		}
	case rollout.UnsetCurrent:
		o.Token, o.Err = temporal.Route(ctx, rollout.Route{Share: rollout.All}, token)
	case rollout.DeleteWorkerDeployment:
		o.Err = temporal.Delete(ctx)
	case rollout.SetMetadata:
		o.Err = temporal.SetMetadata(ctx, a.Build, release.Version())
	case rollout.DeleteVersion:
		o.Err = temporal.DeleteVersion(ctx, a.Build)
	default:
		panic(fmt.Sprintf("no way to perform a %T", action))
	}
	return o
}

// patch fails if the Deployment has changed since it was read, so that it never undoes an autoscaler's write.
func (p *pass) patch(ctx context.Context, from, to *appsv1.Deployment) (*appsv1.Deployment, *rollout.Error) {
	deployment, patch := to.DeepCopy(), client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
	return deployment, kubernetesFault(p.memory.deployments.wrote(deployment, p.cached.Patch(ctx, deployment, patch)))
}

// confirmUnchanged reads the object from the API server. Our cache goes on answering while that is
// unreachable, and may hide that somebody has called the rollout off.
func (p *pass) confirmUnchanged(ctx context.Context) *rollout.Error {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(workerDeploymentKind)
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.object), live); err != nil {
		return kubernetesFault(err)
	}
	if live.UID != p.object.UID || live.Generation != p.object.Generation || !maps.Equal(live.Annotations, p.object.Annotations) {
		p.memory.status.unsure = true
		return faultf(rollout.ErrorConflict, "the object has changed meanwhile")
	}
	return nil
}
