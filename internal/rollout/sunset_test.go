package rollout_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout"
)

const stopsV1, wakesV1 = "scale Deployment orders-v1 to 0", "scale Deployment orders-v1 to 1"

func TestRetirement(t *testing.T) {
	const day = 24 * time.Hour
	decideAll(t, []situation{
		{name: "a settled object is looked at when its last poll goes stale", arrange: func(s scene) {
			s.finished()
			s.Versions = s.Versions[1:]
		}, looksIn: 84 * time.Second},
		{name: "a draining version is looked at every 20 s", arrange: func(s scene) { s.finished() }, looksIn: 20 * time.Second},
		{name: "a drained version lingers", arrange: func(s scene) { s.finished().drained(time.Hour - 5*time.Second) }, looksIn: 5 * time.Second},
		{name: "then its pods stop", arrange: func(s scene) { s.finished().drained(time.Hour) }, does: stopsV1},
		{name: "its Deployment stays for the sum of both delays", arrange: func(s scene) { s.finished().drained(day+59*time.Minute).pods(0, 0) }},
		{name: "then it goes", arrange: func(s scene) { s.finished().drained(day+time.Hour).pods(0, 0) }, does: "delete Deployment orders-v1"},
		{
			name:    "then Temporal's record goes",
			arrange: func(s scene) { s.finished().drained(2 * day).withoutDeployment() },
			does:    "delete Temporal's record of v1",
		},
		{
			name: "records pile up, and one that cannot be deleted blocks no other",
			arrange: func(s scene) {
				s.finished().drained(2 * day).withoutDeployment().DeleteFailure = &FailedAttempt{Err: &Error{Kind: ErrorPermanent, Message: "damaged"}, At: ago(time.Minute)}
				for i := range 9 {
					s.add(BuildID(fmt.Sprint("x", i)), 9*day).drained(8 * day).Groups = nil
				}
			},
			does: "delete Temporal's record of x0; delete Temporal's record of x1; delete Temporal's record of x2; delete Temporal's record of x3",
			says: "Cannot delete Temporal's record of v1: damaged",
		},
		{
			name: "a deletion that keeps being denied is reported, and tried again",
			arrange: func(s scene) {
				denied := &Error{Kind: ErrorDenied, Message: "denied"}
				s.finished().drained(2 * day).withoutDeployment().DeleteFailure = &FailedAttempt{Err: denied, At: ago(20 * time.Second), Since: ago(time.Minute)}
			},
			does: "delete Temporal's record of v1", says: "record of v1: denied",
		},
		{
			name: "a build that never became current is stopped at once, and its gate ended",
			arrange: func(s scene) {
				s.Target = "v1"
				s.v("v2").Pinned.Value.Gates = []Execution{{WorkflowID: "gate"}}
			},
			does: "scale Deployment orders-v2 to 0; end the gate of v2",
		},
		{
			name: "also where its gate made Temporal call it Draining",
			arrange: func(s scene) {
				s.Target = "v1"
				s.v("v2").Registration.Value.Status = v1alpha1.VersionDraining
			},
			does: "scale Deployment orders-v2 to 0",
		},
		{
			name: "also just after we have routed to another",
			arrange: func(s scene) {
				s.Target = s.add("v3", time.Minute).Build
				s.v("v3").becameCurrent(time.Second)
				s.OwnRoutingSince = ago(time.Minute)
			},
			does: "scale Deployment orders-v2 to 0",
		},
		{
			name: "it is removed after deleteDelay alone",
			arrange: func(s scene) {
				s.Target = "v1"
				s.v("v2").pods(0, 0).Record.RetiredAt = metav1.NewMicroTime(ago(day))
			},
			does: "delete Deployment orders-v2",
		},
		{
			name:    "a scaler never revives a retired version",
			arrange: func(s scene) { s.autoscaled(); s.finished().drained(2*time.Hour).pods(3, 3) },
			does:    stopsV1,
		},
	})
}

func TestVersionsKeepTheirWorkers(t *testing.T) {
	retired := func(s scene) version { return s.finished().drained(2 * time.Hour) }
	decideAll(t, []situation{
		{
			name:    "a version that was just demoted reads as Inactive",
			arrange: func(s scene) { s.finished().Registration.Value.Status = v1alpha1.VersionInactive },
		},
		{
			name: "its summary does not even show that it had traffic",
			arrange: func(s scene) {
				s.v("v2").becameCurrent(time.Second)
				s.v("v1").Registration.Value = Registration{Status: v1alpha1.VersionInactive}
			},
			looksIn: 14 * time.Second,
		},
		{
			name: "Temporal answers NotFound, and the pods are ready",
			arrange: func(s scene) {
				s.Routing = NotFound[Routing](now)
				for _, v := range s.Versions {
					v.Registration, v.Details = NotFound[Registration](now), Reading[Details]{}
				}
			},
			holds: held(HoldPollers),
		},
		{name: "Temporal cannot be read", arrange: func(s scene) { retired(s); s.Routing = Failed[Routing](outage) }, holds: held(HoldUnknown)},
		{name: "the pinned workflows cannot be read", arrange: func(s scene) { retired(s).Pinned = Failed[Pinned](outage) }},
		{
			name:    "the pinned workflows were read in an earlier pass",
			arrange: func(s scene) { retired(s).Pinned.At = ago(time.Second) },
			looksIn: PinnedCacheTime - time.Second,
		},
		{name: "a workflow is pinned by override to a Drained version", arrange: func(s scene) { retired(s).Pinned.Value.Any = true }},
		{
			name:    "it gets its workers back",
			arrange: func(s scene) { retired(s).pods(0, 0).Pinned.Value.Any = true },
			does:    wakesV1, says: "VersionWithoutWorkers",
		},
		{
			name:    "a draining version's Deployment is deleted",
			arrange: func(s scene) { s.finished().withoutDeployment() },
			does:    "create Deployment orders-v1", says: "VersionWithoutWorkers",
		},
		{
			name: "someone fixes an old version with kubectl set image",
			arrange: func(s scene) {
				s.finished().Groups[0].Deployment.Spec.Template.Spec.Containers[0].Image = "orders:fixed"
			},
		},
		{
			name:    "replicas is 0, and a draining version keeps a pod",
			arrange: func(s scene) { s.finished(); s.Spec.Groups[0].Spec.Replicas = new(int32(0)) },
			does:    "scale Deployment orders-v2 to 0",
		},
		{
			name:    "the target's scaler holds it at zero before it ever polled",
			arrange: func(s scene) { s.autoscaled(); s.v("v2").pods(0, 0) },
			does:    "scale Deployment orders-v2 to 1", holds: held(HoldPods),
		},
		{
			name: "KEDA holds a version with pinned work at zero, whatever Temporal calls it",
			arrange: func(s scene) {
				s.autoscaled()
				v := retired(s).pods(0, 0)
				v.Pinned.Value.Any, v.Groups[0].ScalesFromZero = true, true
			},
		},
		{name: "once it is current, the scaler may", arrange: func(s scene) { s.autoscaled(); s.finished(); s.v("v2").pods(0, 0) }},
		{
			name:    "a restore from backup leaves an owner with another UID",
			arrange: func(s scene) { s.finished().Groups[0].Deployment.OwnerReferences[0].UID = "before" },
			does:    "update Deployment orders-v1",
		},
		{
			name: "the spec cannot be parsed",
			arrange: func(s scene) {
				retired(s)
				s.Target, s.Spec.Invalid = "", errors.New("spec.sunset.deleteDelay: no")
			},
			holds: held(HoldInvalid), says: "spec.sunset.deleteDelay",
		},
	})
}

func TestDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(scene)
		overdue bool
	}{
		"pods that never start":                 {func(s scene) { s.v("v2").pods(0, 1) }, true},
		"a gate that never ends":                {func(s scene) { s.gated(); s.v("v2").gate(v1alpha1.WorkflowRunning) }, true},
		"an outage in mid-rollout":              {func(s scene) { s.Routing = Failed[Routing](outage) }, true},
		"an outage after the rollout":           {func(s scene) { s.Routing, s.v("v2").Record = Failed[Routing](outage), Record{Current: true} }, false},
		"a blip, while a current version waits": {func(s scene) { s.Routing, s.v("v2").Record.Current = Failed[Routing](outage), true }, true},
		"a step's pause":                        {func(s scene) { s.steps(10); s.v("v2").ramps(10, time.Second).pods(0, 1) }, false},
		"a Manual wait":                         {func(s scene) { s.Spec.Strategy = v1alpha1.StrategyManual }, false},
		"a new generation":                      {func(s scene) { s.v("v2").pods(0, 1); s.Spec.Generation++ }, false},
		"a current version without a poll":      {func(s scene) { s.finished(); s.v("v2").pods(0, 1) }, false},
	} {
		s := newScene()
		s.v("v2").Record.Wait = Wait{Since: metav1.NewMicroTime(ago(10 * time.Minute)), Generation: 1}
		if c.arrange(s); Decide(s.Snapshot).Overdue != c.overdue {
			t.Errorf("after ten minutes of %s: overdue is not %t", name, c.overdue)
		}
	}
}

// besideSidecar ends the first container of the version's pod, and leaves another running.
func (v version) besideSidecar(at time.Time) {
	status := &v.Groups[0].Pods[0].Status
	status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "mesh", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		{Name: "worker", LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.NewTime(at)}}},
	}
}

func TestLiveness(t *testing.T) {
	q, stale := ordersQueues[0], ago(2*time.Minute)
	beat := func(at time.Time, working ...QueueType) func(scene) {
		return func(s scene) {
			s.v("v1").polls(stale, q)
			s.Heartbeats.Value = []Heartbeat{{Build: "v1", Queue: "orders", At: at, Working: working}}
		}
	}
	unlisted := func(since time.Duration) func(scene) {
		return func(s scene) {
			s.v("v1").polls(time.Time{}, ordersQueues...).PollerGaps = map[Queue]PollerGap{q: {Since: ago(since)}}
		}
	}
	for name, c := range map[string]struct {
		arrange func(scene)
		want    Liveness
	}{
		"an idle worker polled a minute ago": {func(s scene) { s.v("v1").polls(ago(time.Minute), q) }, PollersActive},
		"a reused poll goes stale during the pass": {func(s scene) {
			s.Queues[q] = Found(QueueState{LastPoll: map[BuildID]time.Time{"v1": ago(84 * time.Second)}}, ago(time.Minute))
			s.Now = now.Add(2 * time.Second)
		}, PollersActive},
		"only another version polls":                {func(s scene) { s.v("v1").polls(stale, ordersQueues...) }, PollersDead},
		"its pods are gone, and still listed":       {func(s scene) { s.v("v1").pods(0, 1) }, PollersDead},
		"its worker has crashed beside a sidecar":   {func(s scene) { s.v("v1").besideSidecar(now) }, PollersDead},
		"the first container is not the worker":     {func(s scene) { s.v("v1").besideSidecar(ago(time.Minute)) }, PollersActive},
		"it reports every slot in use":              {beat(ago(time.Minute), Activity), PollersBusy},
		"it reports, with no such task in hand":     {beat(ago(time.Minute), Workflow), PollersDead},
		"its last report is stale too":              {beat(stale, Activity), PollersDead},
		"it never reports, and polls for workflows": {func(s scene) { s.v("v1").polls(stale, q) }, PollersBusy},
		"matching has just restarted":               {unlisted(time.Minute), PollersNotListed},
		"nobody came back after that":               {unlisted(2 * time.Minute), PollersDead},
		"the queue cannot be read":                  {func(s scene) { s.v("v1").polls(stale, ordersQueues...); s.Queues[q] = Failed[QueueState](outage) }, PollersUnknown},
	} {
		s := newScene()
		c.arrange(s)
		if got := s.Liveness(s.Version("v1"), q); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestRevisionGoesWithTemporalsRecord(t *testing.T) {
	s := newScene()
	v1 := s.finished().drained(48 * time.Hour).withoutDeployment()
	plan := Decide(s.Snapshot)
	v1.Record = plan.FinalActions[0].(SaveRevision).Record
	s.Apply(succeed(plan.Actions))
	if memo := Decide(s.Snapshot).FinalActions[0]; memo != (DeleteRevision{Of(v1.Version)}) {
		t.Errorf("would %s", memo)
	}
}
