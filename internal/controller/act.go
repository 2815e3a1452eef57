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
		if outcome.Deployment != nil && outcome.Fault == nil {
			updated[outcome.Deployment.Name] = outcome.Deployment
		}
		if routes {
			token, routingFailed = outcome.Token, outcome.Fault != nil
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (p *pass) perform(ctx context.Context, action rollout.Action, token []byte) (o rollout.Outcome) {
	switch a := action.(type) {
	case rollout.CreateDeployment:
		o.Deployment = a.Deployment.DeepCopy()
		o.Fault = kubernetesFault(p.memory.deployments.wrote(o.Deployment, p.cached.Create(ctx, o.Deployment)))
	case rollout.UpdateDeployment:
		// A child without an owner may be one that --cascade=orphan has just set free.
		if metav1.IsControlledBy(a.To, p.object) && !metav1.IsControlledBy(a.From, p.object) {
			if o.Fault = p.confirmUnchanged(ctx); o.Fault != nil {
				return o
			}
		}
		o.Deployment, o.Fault = p.patch(ctx, a.From, a.To)
	case rollout.ScaleDeployment:
		scaled := *a.Deployment
		scaled.Spec.Replicas = &a.Replicas
		o.Deployment, o.Fault = p.patch(ctx, a.Deployment, &scaled)
	case rollout.DeleteDeployment:
		err := p.cached.Delete(ctx, a.Deployment.DeepCopy(), client.Preconditions{UID: &a.Deployment.UID})
		o.Fault = kubernetesFault(p.memory.deployments.deleted(a.Deployment, err))
	case rollout.Protect:
		o.Fault = kubernetesFault(p.memory.status.wrote(p.object, p.setFinalizer(ctx, p.object, true)))
	case rollout.Release:
		o.Fault = kubernetesFault(p.release(ctx, a))
	case rollout.Remember:
		o.RevisionHash, o.Fault = p.remember(ctx, a)
	case rollout.Commit:
		o.RevisionHash, o.Fault = p.remember(ctx, a.Remember)
	case rollout.Forget:
		o.Fault = kubernetesFault(p.forget(ctx, p.revisions[a.Build]))
	default:
		return p.performInTemporal(ctx, action, token)
	}
	return o
}

func (p *pass) performInTemporal(ctx context.Context, action rollout.Action, token []byte) (o rollout.Outcome) {
	temporal := p.temporal[p.homeOf(p.snapshot.Version(action.Version()))]
	switch a := action.(type) {
	case rollout.StartGate:
		o.RunID, o.Fault = temporal.StartGate(ctx, p.snapshot.Spec.Worker.GateID(a.Build, a.Queue), a)
	case rollout.EndGate:
		o.Fault = temporal.EndGate(ctx, a.Run)
	case rollout.ClaimManager:
		o.Token, o.Fault = temporal.ClaimManager(ctx, token)
	case rollout.ClearRamp:
		o.Token, o.Fault = temporal.Route(ctx, rollout.Route{}, token)
	case rollout.Grow:
		if o.Fault = p.confirmUnchanged(ctx); o.Fault == nil {
			o.Token, o.Fault = temporal.Route(ctx, a.Route, token)
		}
		if o.Fault == nil {
			p.tellFormerOwners(ctx, p.snapshot.Version(a.Build))
		}
	case rollout.Unroute:
		o.Token, o.Fault = temporal.Route(ctx, rollout.Route{Share: rollout.All}, token)
	case rollout.DeleteWorkerDeployment:
		o.Fault = temporal.Delete(ctx)
	case rollout.Stamp:
		o.Fault = temporal.Stamp(ctx, a.Build, release.Version())
	case rollout.DeleteVersion:
		o.Fault = temporal.DeleteVersion(ctx, a.Build)
	default:
		panic(fmt.Sprintf("no way to perform a %T", action))
	}
	return o
}

// patch fails if the Deployment has changed since it was read, so that it never undoes an autoscaler's write.
func (p *pass) patch(ctx context.Context, from, to *appsv1.Deployment) (*appsv1.Deployment, *rollout.Fault) {
	deployment, patch := to.DeepCopy(), client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
	return deployment, kubernetesFault(p.memory.deployments.wrote(deployment, p.cached.Patch(ctx, deployment, patch)))
}

// confirmUnchanged reads the object from the API server. Our cache goes on answering while that is
// unreachable, and may hide that somebody has called the rollout off.
func (p *pass) confirmUnchanged(ctx context.Context) *rollout.Fault {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(workerDeploymentKind)
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.object), live); err != nil {
		return kubernetesFault(err)
	}
	if live.UID != p.object.UID || live.Generation != p.object.Generation || !maps.Equal(live.Annotations, p.object.Annotations) {
		p.memory.status.unsure = true
		return faultf(rollout.FaultStale, "the object has changed meanwhile")
	}
	return nil
}
