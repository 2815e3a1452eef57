package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

var (
	now           = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	ordersQueues  = []Queue{{"orders", Activity}, {"orders", Workflow}}
	refundsQueue  = Queue{"refunds", Activity}
	theConnection = v1alpha1.ConnectionSpec{HostPort: "temporal:7233"}
	outage        = &Error{Message: "Temporal is unavailable"}
)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// scene is a snapshot that a test arranges. It begins with v1 current, and v2 as the target: ready,
// polling and ten minutes old.
type scene struct{ *Snapshot }

func newScene() scene {
	s := scene{&Snapshot{
		StartedAt: now, Now: now,
		Settings: Settings{Identity: "us", VersionLimit: 75, PollerFreshness: 85 * time.Second},
		Spec: ParseSpec(&v1alpha1.WorkerDeployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "uid", Generation: 1, Finalizers: []string{Finalizer}},
			Spec: v1alpha1.WorkerDeploymentSpec{
				Replicas: new(int32(1)),
				Template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "worker", Image: "orders:1"}}}},
				Rollout:  v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce},
				WorkerOptions: v1alpha1.WorkerOptions{
					ConnectionRef: v1alpha1.ConnectionReference{Name: "temporal"}, TemporalNamespace: "default",
				},
			},
		}),
		Connections: map[ConnectionRef]Reading[v1alpha1.ConnectionSpec]{{Name: "temporal"}: Found(theConnection, now)},
		Routing:     Found(Routing{Manager: "us"}, now),
		Queues:      map[Queue]Reading[QueueState]{},
		Heartbeats:  Found([]Heartbeat(nil), now),
		GateInput:   Found(GateInput{Definition: "first"}, now),
		Target:      "v2",
	}}
	s.add("v1", 48*time.Hour).becameCurrent(47 * time.Hour)
	s.add("v2", 10*time.Minute)
	return s
}

// version arranges one version of a scene.
type version struct {
	*Version
	s scene
}

func (s scene) v(build BuildID) version { return version{s.Version(build), s} }

// add registers an inactive version with one ready pod that polls.
func (s scene) add(build BuildID, age time.Duration) version {
	v := version{s.Include(build), s}
	v.HasRevision, v.Record.Connection = true, s.Spec.Connection
	v.Registration = Found(Registration{Status: v1alpha1.VersionInactive, Created: ago(age)}, now)
	v.Details, v.Pinned = Found(Details{HasMetadata: true}, now), Found(Pinned{}, now)
	v.Gates = map[string]Reading[GateRun]{"orders": NotFound[GateRun](now)}
	g := v.Include("")
	g.Deployment = s.Spec.Worker.Render(build, s.Spec.Groups[0], theConnection)
	g.Saved = workload.Sanitize(g.Deployment.DeepCopy())
	return v.pods(1, 1).polls(ago(time.Second), ordersQueues...)
}

func (v version) pods(ready, wanted int32) version {
	g := v.Groups[0]
	g.Deployment.Spec.Replicas, g.Deployment.Status, g.Pods = &wanted, appsv1.DeploymentStatus{AvailableReplicas: ready}, nil
	for i := range wanted {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(g.Deployment.Name, "-5d9c7b4f6-x2k4", i+4), CreationTimestamp: metav1.NewTime(ago(5 * time.Minute)), Annotations: g.Deployment.Spec.Template.Annotations}}
		if i < ready {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(ago(time.Second))}}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "worker", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		}
		g.Pods = append(g.Pods, pod)
	}
	return v
}

func (v version) withoutDeployment() version {
	v.Groups[0].Deployment, v.Groups[0].Pods = nil, nil
	return v
}

func (v version) polls(at time.Time, queues ...Queue) version {
	for _, q := range queues {
		if !slices.Contains(v.Queues(), q) {
			v.Details.Value.Queues = append(v.Details.Value.Queues, q)
		}
		if !v.s.Queues[q].Present() {
			v.s.Queues[q] = Found(QueueState{LastPoll: map[BuildID]time.Time{}}, now)
		}
		v.s.Queues[q].Value.LastPoll[v.Build] = at
	}
	return v
}

// becameCurrent also demotes the version that was.
func (v version) becameCurrent(since time.Duration) {
	routing := &v.s.Routing.Value
	if old := v.s.Version(routing.Current); old != nil {
		old.Registration.Value.Status, old.Registration.Value.Deactivated = v1alpha1.VersionDraining, ago(since)
	}
	routing.Current, routing.CurrentSince = v.Build, ago(since)
	r := &v.Registration.Value
	r.Status, r.EverRouted, r.BecameCurrent = v1alpha1.VersionCurrent, true, ago(since)
}

func (v version) ramps(share Percent, since time.Duration) version {
	routing := &v.s.Routing.Value
	routing.Ramping, routing.Share, routing.RampingSince, routing.ShareSince = v.Build, share, ago(since), ago(since)
	v.Registration.Value.Status, v.Registration.Value.EverRouted = v1alpha1.VersionRamping, true
	return v
}

func (v version) drained(since time.Duration) version {
	r := &v.Registration.Value
	r.Status, r.EverRouted, r.DrainedSince = v1alpha1.VersionDrained, true, ago(since)
	return v
}

func (v version) gate(status v1alpha1.WorkflowStatus) version {
	v.Gates["orders"] = Found(GateRun{Queue: "orders", RunID: "run", Status: status, Definition: "first", Started: ago(time.Second)}, now)
	return v
}

// steps makes the rollout Progressive, with a minute for each.
func (s scene) steps(shares ...Percent) {
	s.Spec.Strategy, s.Spec.Steps = v1alpha1.StrategyProgressive, nil
	for _, share := range shares {
		s.Spec.Steps = append(s.Spec.Steps, Step{Share: share, Pause: time.Minute})
	}
}

func (s scene) gated()      { s.Spec.Gate = &v1alpha1.Gate{WorkflowType: "SmokeTest"} }
func (s scene) autoscaled() { s.Spec.Groups[0].Spec.Replicas = nil }

// finished makes v2 current since three hours, and leaves v1 draining.
func (s scene) finished() version {
	s.v("v2").Registration.Value.Created = ago(4 * time.Hour)
	s.v("v2").becameCurrent(3 * time.Hour)
	return s.v("v1")
}

// situation is one row of a table: how things stand, and what must be decided.
type situation struct {
	name    string
	arrange func(scene)
	// does lists the actions in order, separated by "; ".
	does string
	// holds are the kinds of hold, and says is in the message of one or of a problem.
	holds []HoldKind
	says  string
	// looksIn, if set, is the time until the next look.
	looksIn time.Duration
}

func held(kinds ...HoldKind) []HoldKind { return kinds }

func actionsOf(plan Plan) string {
	var all []string
	for _, action := range plan.Actions {
		all = append(all, action.String())
	}
	return strings.Join(all, "; ")
}

func decideAll(t *testing.T, situations []situation) {
	for _, c := range situations {
		t.Run(c.name, func(t *testing.T) {
			s := newScene()
			c.arrange(s)
			plan := Decide(s.Snapshot)
			if got := actionsOf(plan); got != c.does {
				t.Errorf("does %q, want %q", got, c.does)
			}
			var kinds []HoldKind
			for _, hold := range plan.Holds {
				kinds = append(kinds, hold.Kind)
			}
			if !slices.Equal(kinds, c.holds) {
				t.Errorf("holds %v, want the kinds %v", plan.Holds, c.holds)
			}
			if said := fmt.Sprint(plan.Holds, plan.Problems); !strings.Contains(said, c.says) || (c.says == "" && len(plan.Problems) > 0) {
				t.Errorf("says %s, want %q", said, c.says)
			}
			if got := plan.RequeueAt.Sub(now); c.looksIn != 0 && got != c.looksIn {
				t.Errorf("looks again in %s, want %s", got, c.looksIn)
			}
		})
	}
}
