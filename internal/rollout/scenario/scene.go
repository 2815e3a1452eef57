// Package scenario builds snapshots for the tests of the decisions, and runs tables of them. Only tests import it.
package scenario

import (
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

var (
	Now          = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	OrdersQueues = []state.Queue{{Name: "orders", Type: state.Activity}, {Name: "orders", Type: state.Workflow}}
	RefundsQueue = state.Queue{Name: "refunds", Type: state.Activity}
	Connection   = v1alpha1.ConnectionSpec{HostPort: "temporal:7233"}
	Outage       = &state.Error{Message: "Temporal is unavailable"}
)

func Ago(d time.Duration) time.Time { return Now.Add(-d) }

// Scene is a snapshot that a test arranges. It begins with v1 current, and v2 as the target: ready,
// polling and ten minutes old.
type Scene struct{ *state.Snapshot }

func NewScene() Scene {
	s := Scene{&state.Snapshot{
		StartedAt: Now, Now: Now,
		Settings: state.Settings{Identity: "us", VersionLimit: 75, PollerFreshness: 85 * time.Second},
		Spec:     specWith(),
		Connections: map[state.ConnectionRef]state.Reading[v1alpha1.ConnectionSpec]{
			{Name: "temporal"}: state.Found(Connection, Now),
		},
		Routing:    state.Found(state.Routing{Manager: "us"}, Now),
		Queues:     map[state.Queue]state.Reading[state.QueueState]{},
		Heartbeats: state.Found([]state.Heartbeat(nil), Now),
		GateInput:  state.Found(state.GateInput{Definition: "first"}, Now),
		Target:     "v2",
	}}
	s.Add("v1", 48*time.Hour).BecameCurrent(47 * time.Hour)
	s.Add("v2", 10*time.Minute)
	return s
}

func specWith(configuration ...v1alpha1.ConfigurationSource) state.Spec {
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "worker", Image: "orders:1"}}}
	for _, source := range configuration {
		from := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: source.Name}}
		if source.Kind == string(workload.ConfigMap) {
			from = corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{}}
			from.ConfigMap.Name = source.Name
		}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: source.Name, VolumeSource: from})
	}
	return state.ParseSpec(&v1alpha1.WorkerDeployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "orders", UID: "uid", Generation: 1, Finalizers: []string{state.Finalizer},
		},
		Spec: v1alpha1.WorkerDeploymentSpec{
			Replicas: new(int32(1)), Template: &corev1.PodTemplateSpec{Spec: pod}, Configuration: configuration,
			Rollout: v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce},
			WorkerOptions: v1alpha1.WorkerOptions{
				ConnectionRef: v1alpha1.ConnectionReference{Name: "temporal"}, TemporalNamespace: "default",
			},
		},
	})
}

// Configure makes the pods of the spec and of all versions mount these sources. Call it first.
func (s Scene) Configure(sources ...v1alpha1.ConfigurationSource) {
	s.Spec = specWith(sources...)
	for _, v := range s.Versions {
		v.Groups[0].Deployment = s.Spec.Worker.Render(v.Build, s.Spec.Groups[0], Connection)
		s.V(v.Build).Pods(1, 1)
	}
}

// Steps makes the rollout Progressive, with a minute for each.
func (s Scene) Steps(shares ...state.Percent) {
	s.Spec.Strategy, s.Spec.Steps = v1alpha1.StrategyProgressive, nil
	for _, share := range shares {
		s.Spec.Steps = append(s.Spec.Steps, state.Step{Share: share, Pause: time.Minute})
	}
}

func (s Scene) AddGate() {
	s.Spec.Gate = &state.Gate{Gate: v1alpha1.Gate{WorkflowType: "SmokeTest"}, Field: "spec.rollout.gate"}
}

// GatedStep makes v2 ramp for a time, in the first of the steps 10% and 50%. That step has a gate, which has not run.
func (s Scene) GatedStep(since time.Duration) Version {
	s.Steps(10, 50)
	s.Spec.Steps[0].Gate = &state.Gate{
		Gate: v1alpha1.Gate{WorkflowType: "LoadTest"}, Step: 10, Field: "spec.rollout.steps[0].gate",
	}
	s.V("v2").GatesStep = 10
	return s.V("v2").Ramps(10, since)
}

func (s Scene) AddAutoscaler() { s.Spec.Groups[0].Spec.Replicas = nil }

// Finished makes v2 current for the last three hours, and returns v1, which is draining.
func (s Scene) Finished() Version {
	s.V("v2").Registration.Value.Created = Ago(4 * time.Hour)
	s.V("v2").BecameCurrent(3 * time.Hour)
	return s.V("v1")
}

// Deleted leaves v1 as the only version, current, in an object that has been deleted.
func (s Scene) Deleted(policy v1alpha1.DeletionPolicy) Version {
	s.Target, s.Versions = "", s.Versions[:1]
	s.Spec.Deletion, s.Spec.ScaledownDelay, s.Spec.DeleteDelay = &state.Deletion{Policy: policy}, 0, 0
	return s.V("v1")
}

// Unrouted is like Deleted, after the routing has been cleared.
func (s Scene) Unrouted(policy v1alpha1.DeletionPolicy) Version {
	v := s.Deleted(policy)
	s.Routing.Value.Current, v.Registration.Value.Status, v.Record.Registered = "", v1alpha1.VersionDraining, true
	return v
}

// Grouped makes v2 the only version, current under a custom build ID, with a ready pod in each of these groups.
func (s Scene) Grouped(names ...workload.GroupName) Version {
	s.Finished()
	s.Versions = s.Versions[1:]
	v, plain := s.V("v2"), s.Spec.Groups[0]
	pods := v.Groups[0].Pods
	s.Spec.CustomBuildID, s.Spec.Groups, v.Groups, v.Record.JoinedGroups = "v2", nil, nil, names
	for _, name := range names {
		plain.Name = name
		s.Spec.Groups = append(s.Spec.Groups, plain)
		g := v.Include(name)
		g.Deployment, g.Pods = s.Spec.Worker.Render("v2", plain, Connection), pods
		g.Deployment.Name, g.Deployment.Status = "orders-"+string(name), appsv1.DeploymentStatus{AvailableReplicas: 1}
		delete(g.Deployment.Spec.Template.Annotations, workload.AnnotationTemplateHash)
	}
	delete(pods[0].Annotations, workload.AnnotationTemplateHash)
	return v
}

// Asks adds a steering annotation.
func (s Scene) Asks(verb v1alpha1.Verb, value string) {
	s.Spec.Annotations = labels.Merge(s.Spec.Annotations, map[string]string{verb.Annotation(): value})
}

// Counted makes v2 ramp under analysis for a time. bad is how many of its 20 workflows are bad.
func (s Scene) Counted(since time.Duration, bad int64) {
	s.Steps(25)
	s.V("v2").Ramps(25, since)
	s.Spec.Analysis = analysis.NewPolicy(v1alpha1.Rollout{
		Strategy: v1alpha1.StrategyProgressive, Analysis: &v1alpha1.Analysis{},
	})
	counts := analysis.Comparison{
		Share: 0.25, Target: analysis.Counts{Started: 20, Bad: bad}, Current: analysis.Counts{Started: 60},
	}
	measurement := analysis.Measurement{Window: analysis.Window{Share: 25}, Counts: counts, BadMeans: "workflows failed"}
	s.Measurements = map[analysis.Signal]map[state.Percent]state.Reading[analysis.Measurement]{
		analysis.Workflows: {25: state.Found(measurement, Now)},
	}
}

// Promoted is like Counted, for the 10 minutes of analysis after v2 has replaced v1.
func (s Scene) Promoted(since time.Duration, bad int64) {
	s.Counted(0, bad)
	s.Routing.Value.Ramping, s.Routing.Value.Share = "", 0
	s.V("v2").BecameCurrent(since)
	s.Spec.Analysis.AfterPromotion, s.V("v2").Record.Replaces, s.V("v2").HasRecord = 10*time.Minute, "v1", true
	measurement := s.Measurements[analysis.Workflows][25].Value
	measurement.Window, measurement.Counts.Share = s.Windows()[0], 1
	s.Measurements[analysis.Workflows][state.All] = state.Found(measurement, Now)
}

// Mistyped makes v2 poll only another queue, and wait for its first step under analysis.
func (s Scene) Mistyped() {
	s.Counted(0, 0)
	s.Routing.Value.Ramping, s.Routing.Value.Share = "", 0
	s.V("v2").Details.Value.Queues = nil
	s.V("v2").Polls(Now, RefundsQueue)
}

// BreakSpec makes the spec one whose pods cannot be decoded.
func (s Scene) BreakSpec() {
	s.StoredStatus = s.ReportStatus(v1alpha1.WorkerDeploymentStatus{})
	s.Target, s.Spec.Groups, s.Spec.Invalid = "", nil, errors.New("spec.template: no")
	s.ResolveTarget()
}

// RevertTo makes v2 replace v1 some time ago, and then reverts the spec to v1, with a gate and steps.
func RevertTo(s Scene, since time.Duration) {
	s.V("v2").Registration.Value.Created = Ago(since + time.Hour)
	s.V("v2").BecameCurrent(since)
	s.Target = "v1"
	s.AddGate()
	s.Steps(10)
}
