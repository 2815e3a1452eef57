package rollout_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

var settings = workload.Source{Kind: workload.ConfigMap, Name: "settings"}

// versioned makes v2 current under its custom build ID. It reads the snapshot "blue", and the draining v1 reads "red".
func versioned(s Scene) {
	s.Configure(v1alpha1.ConfigurationSource{Kind: "ConfigMap", Name: "settings", Policy: v1alpha1.ConfigurationVersioned})
	s.Finished()
	s.Spec.CustomBuildID = "v2"
	s.Configuration = state.Configuration{
		Snapshots: map[string]state.Reading[bool]{}, Backups: map[string]*appsv1.ControllerRevision{},
	}
	for build, name := range map[state.BuildID]string{"v1": "red", "v2": "blue"} {
		group := s.Spec.Groups[0].WithSnapshots(workload.ConfigSnapshots{settings.Name: name})
		s.V(build).Groups[0].Deployment = s.Spec.Worker.Render(build, group, Connection)
		s.V(build).Pods(1, 1)
		stored(s, name, time.Hour)
	}
	s.StoredStatus.TargetVersion = &v1alpha1.TargetVersion{Version: v1alpha1.Version{BuildID: "v2"}}
}

func stored(s Scene, name string, age time.Duration) {
	s.Configuration.Snapshots[name] = state.Found(true, Now)
	s.Configuration.Backups[name] = &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(Ago(age))},
	}
}

func TestVersionedConfiguration(t *testing.T) {
	blue, green, missing := state.Found("blue", Now), state.Found("green", Now), state.NotFound[string](Now)
	with := func(source state.Reading[string], since time.Duration, more func(Scene)) func(Scene) {
		return func(s Scene) {
			if versioned(s); more != nil {
				more(s)
			}
			s.Configuration.Versioned = map[workload.Source]state.Reading[string]{settings: source}
			s.Configuration.VersionedSince, s.Target = Ago(since), ""
			s.ResolveTarget()
		}
	}
	lose := func(name string) func(Scene) {
		return func(s Scene) { s.Configuration.Snapshots[name] = state.NotFound[bool](Now) }
	}
	newRelease := func(s Scene) { s.Spec.CustomBuildID = "v3" }
	Run(t, []Case{
		{Name: "no change needs no quiet time", Arrange: with(blue, 0, nil)},
		{
			Name: "a change waits for others", Arrange: with(green, 4*time.Second, lose("green")),
			Holds: Held(v1alpha1.HoldConfigurationChanging), RequeueIn: 6 * time.Second,
		},
		{
			Name: "the snapshot comes before the pods", Arrange: with(green, time.Minute, lose("green")),
			Does: "store the snapshot green of ConfigMap settings", Holds: Held(v1alpha1.HoldPods),
		},
		{
			Name: "then the pods read it", Arrange: with(green, time.Minute, func(s Scene) { stored(s, "green", 0) }),
			Does: "update Deployment orders-v2", Holds: Held(v1alpha1.HoldPods),
		},
		{Name: "a missing source holds no running version", Arrange: with(missing, 0, nil)},
		{
			Name: "it holds a new release", Arrange: with(missing, time.Minute, newRelease),
			Holds: Held(v1alpha1.HoldConfigurationMissing), Says: `needs ConfigMap "settings"`,
		},
		{
			Name: "old versions still retire meanwhile", Does: "scale Deployment orders-v1 to 0",
			Arrange: with(missing, time.Minute, func(s Scene) { newRelease(s); s.V("v1").Drained(2 * time.Hour) }),
			Holds:   Held(v1alpha1.HoldConfigurationMissing),
		},
		{
			Name: "nothing retires while the source is unknown", Holds: Held(v1alpha1.HoldUnknown),
			Arrange: with(state.Failed[string](Outage), 0, func(s Scene) { s.V("v1").Drained(2 * time.Hour) }),
		},
		{
			Name: "a deleted snapshot is restored", Arrange: with(blue, 0, lose("red")),
			Does: "store the snapshot red of ConfigMap settings",
		},
		{
			Name: "a snapshot without a copy is reported", Says: "Create the ConfigMap red",
			Arrange: with(blue, 0, func(s Scene) { lose("red")(s); delete(s.Configuration.Backups, "red") }),
		},
		{
			Name: "an unused snapshot goes, unless it is new", Does: "delete the snapshot old",
			Arrange: with(blue, 0, func(s Scene) { stored(s, "old", time.Hour); stored(s, "new", time.Second) }),
		},
		{Name: "a pod that is being replaced keeps its snapshot", Arrange: with(blue, 0, func(s Scene) {
			stored(s, "old", time.Hour)
			s.V("v1").Groups[0].Pods[0].Annotations = map[string]string{workload.AnnotationSnapshots: `{"settings":"old"}`}
		})},
	})
}
