// Package controller is the impure half of the loop: it observes Kubernetes and Temporal, hands a
// snapshot to package rollout, carries out the plan, and stores what package report makes of it.
package controller

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/pkg/dependency"
)

// cluster is the two ways to reach Kubernetes.
type cluster struct {
	// cached reads from the informers, and writes.
	cached client.Client
	// live reads from the API server.
	live client.Reader
}

type reconciler struct {
	cluster
	settings    rollout.Settings
	connections *connections
	tracker     Dependencies
	shareFrom   int
	metrics     *metrics
	memories    memories
	// queueLosses holds, by client.ObjectKey, the time from which an object's queues must be read again.
	queueLosses sync.Map
	// enqueue asks for a pass over another object. It is nil where nothing is watched.
	enqueue func(key client.ObjectKey, after time.Duration)
}

// Dependencies tells how the objects stand that others depend on.
type Dependencies interface {
	Check(ctx context.Context, dependent client.ObjectKey, refs ...dependency.Reference) []dependency.Readiness
	Forget(dependent client.ObjectKey)
}

// Loop is all that the loop touches, for a simulation to stand in for.
type Loop struct {
	// Cached has the kinds of NewScheme, and lists children by the field IndexWorker.
	Cached       client.Client
	Live         client.Reader
	Pool         *temporal.Pool
	Dependencies Dependencies
	Settings     rollout.Settings
	// ShareFrom is from how many objects on a Temporal namespace is read through shared lists.
	ShareFrom int
}

// Reconciler runs one pass for each request. It watches nothing.
func (l Loop) Reconciler() reconcile.Reconciler { return l.reconciler(nil) }

// TemplateReconciler keeps the copies of the templates of the WorkerDeployment that a request names. It
// watches nothing.
func (l Loop) TemplateReconciler(allowedKinds ...string) reconcile.Reconciler {
	return &templateReconciler{cluster: cluster{cached: l.Cached, live: l.Live}, options: Options{AllowedKinds: allowedKinds}}
}

func (l Loop) reconciler(elected <-chan struct{}) *reconciler {
	kubernetes := cluster{cached: l.Cached, live: l.Live}
	return &reconciler{
		cluster: kubernetes, settings: l.Settings, tracker: l.Dependencies, shareFrom: l.ShareFrom,
		connections: &connections{cluster: kubernetes, pool: l.Pool}, metrics: newMetrics(l.Cached, elected),
	}
}

// pass is one turn of the loop, for one object.
type pass struct {
	*reconciler
	object   *Stored
	memory   *memory
	snapshot *rollout.Snapshot
	// temporal is the worker deployment through each Connection that works.
	temporal  map[rollout.ConnectionRef]temporal.Deployment
	revisions rollout.Revisions
	priority  temporal.Priority
	// glance is nil in a direct pass.
	glance *glance
	// rereadQueues is set if another object has taken some of this one's.
	rereadQueues bool
	// released is set once the object has lost our finalizer, and may be gone.
	released bool
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, object: &Stored{}, memory: r.memories.of(request.NamespacedName)}
	err := p.fetch(ctx, request.NamespacedName)
	if apierrors.IsNotFound(err) {
		return reconcile.Result{}, p.forgetObject(ctx, request.NamespacedName)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	defer p.reportPanic(ctx)
	p.memory.blocked, p.memory.toldBlocked = spell{}, false
	if p.memory.spec.Generation != p.object.Generation {
		p.memory.spec, p.memory.dependsOn = p.object.parse(), p.object.dependsOn()
	}
	p.rereadQueues = p.takeQueueLoss(request.NamespacedName)
	next, spared := p.spare(ctx)
	if !spared {
		next, err = p.run(ctx)
		p.memory.resourceVersion, p.memory.synced = p.object.ResourceVersion, time.Now()
		p.memory.waiting = spell{}
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		next, err = time.Now(), nil // The object changed under us. Its next pass reports.
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
}

// run returns when to look again, and an error only if the status could not be stored. Every other
// failure is in that status.
func (p *pass) run(ctx context.Context) (time.Time, error) {
	s := p.observe(ctx)
	intent := rollout.Decide(s)
	outcomes := p.act(ctx, intent.Actions)

	s.Apply(outcomes)
	if slices.ContainsFunc(outcomes, func(o rollout.Outcome) bool {
		_, commits := o.Action.(rollout.CommitRecord)
		return commits && o.Err == nil
	}) {
		// A request or a verdict changes what is worth reading, so the next pass reports it.
		p.memory.keep(s)
		return time.Now(), nil
	}
	plan := intent
	if len(outcomes) > 0 {
		plan = rollout.Decide(s)
	}
	saved := p.act(ctx, plan.FinalActions)
	s.Apply(saved)
	outcomes = append(outcomes, saved...)
	logDecision(ctx, s, plan)

	failures := slices.DeleteFunc(outcomes, func(o rollout.Outcome) bool { return o.Err == nil })
	p.memory.keep(s)
	if p.memory.writesFailing.note(len(failures) > 0, s.Now) {
		// A removal is tried only after a fresh look, and its failure shows only while it is tried.
		p.memory.pinnedAt = time.Time{}
	}
	p.memory.lacksReading.note(plan.Held(rollout.HoldUnknown), s.Now)
	status := report.Status(p.object.Status, report.Input{
		Snapshot: s, Plan: plan, IntendedRoute: intent.Route, Failures: failures, FailingSince: p.memory.writesFailing.since, WaitingSince: p.memory.lacksReading.since,
	})

	next := plan.RequeueAt
	if p.memory.unfinished.note(len(failures)+len(plan.Actions) > 0, s.Now) {
		next = rollout.Earlier(next, rollout.RetryAt(p.memory.unfinished.since, s.Now))
	}
	if p.released {
		return next, nil
	}
	return next, p.store(ctx, status)
}

// forgetObject drops all that we hold for an object that is gone. It has revisions left only if
// somebody removed the finalizer. Those of an object that we never saw may be from a restore in progress.
func (p *pass) forgetObject(ctx context.Context, key client.ObjectKey) error {
	if p.memory.uid != "" {
		if err := p.deleteRevisions(ctx, key); err != nil {
			return err
		}
	}
	p.memories.forget(key)
	p.queueLosses.Delete(key)
	p.metrics.forget(key)
	p.tracker.Forget(key)
	return nil
}

// reportPanic shows a bug of ours where people look, instead of leaving the last status standing.
func (p *pass) reportPanic(ctx context.Context) {
	cause := recover()
	if cause == nil {
		return
	}
	now := time.Now()
	s := &rollout.Snapshot{StartedAt: now, Now: now, Spec: p.object.placement(), NoStatusYet: p.object.firstLook(),
		ChildrenErr: faultf(rollout.ErrorPermanent, "the controller has a bug, and its log has the stack: %.300v", cause)}
	_ = p.store(ctx, report.Status(p.object.Status, report.Input{Snapshot: s, Plan: rollout.Decide(s)})) // The panic says more.
	panic(cause)
}

// fetch reads the object from the cache, unless that is behind what we last wrote or read. An older object
// would lack a request that has been answered, and the answer would be dropped.
func (p *pass) fetch(ctx context.Context, key client.ObjectKey) error {
	err := p.cached.Get(ctx, key, p.object)
	behind := err == nil && !p.memory.status.seenIn(p.object)
	if behind {
		p.object = &Stored{}
		err = p.live.Get(ctx, key, p.object)
	}
	if err == nil && p.memory.uid != p.object.UID {
		*p.memory = memory{uid: p.object.UID}
	}
	if err == nil && behind {
		p.memory.status.reset([]client.Object{p.object}, nil)
	}
	return err
}

// sameStatus tries the faster comparison first. The other also knows a time in two zones.
func sameStatus(a, b v1alpha1.WorkerDeploymentStatus) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

// store is the only writer of the status. The write fails if the object has changed since it was
// read, so the events that follow are the difference from what was really stored.
func (p *pass) store(ctx context.Context, status v1alpha1.WorkerDeploymentStatus) error {
	stored := p.object.Status
	if sameStatus(stored, status) {
		return nil
	}
	p.object.Status = status
	if err := p.memory.status.wrote(p.object, p.cached.Status().Update(ctx, p.object)); err != nil {
		return err
	}
	log.FromContext(ctx).V(debug).Info("Wrote the status")
	p.announce(ctx, p.object, report.Events(stored, status))
	p.metrics.countRollouts(p.object, stored.History)
	return nil
}
