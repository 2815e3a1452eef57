package scale_test

import (
	"errors"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

const stopsV1, wakesV1 = "scale Deployment orders-v1 to 0", "scale Deployment orders-v1 to 1"

func TestVersionsKeepTheirWorkers(t *testing.T) {
	retired := func(s Scene) Version { return s.Finished().Drained(2 * time.Hour) }
	Run(t, []Case{
		{
			Name:    "a version that was just demoted reads as Inactive",
			Arrange: func(s Scene) { s.Finished().Registration.Value.Status = v1alpha1.VersionInactive },
		},
		{
			Name: "its summary does not even show that it had traffic",
			Arrange: func(s Scene) {
				s.V("v2").BecameCurrent(time.Second)
				s.V("v1").Registration.Value = state.Registration{Status: v1alpha1.VersionInactive}
			},
			RequeueIn: 14 * time.Second,
		},
		{
			Name: "Temporal answers NotFound, and the pods are ready",
			Arrange: func(s Scene) {
				s.Routing = state.NotFound[state.Routing](Now)
				for _, v := range s.Versions {
					v.Registration, v.Details = state.NotFound[state.Registration](Now), state.Reading[state.Details]{}
				}
			},
			Holds: Held(v1alpha1.HoldPollers),
		},
		{
			Name:    "Temporal cannot be read",
			Arrange: func(s Scene) { retired(s); s.Routing = state.Failed[state.Routing](Outage) },
			Holds:   Held(v1alpha1.HoldUnknown),
		},
		{
			Name: "the pinned workflows cannot be read", Arrange: func(s Scene) {
				retired(s).Pinned = state.Failed[state.Pinned](Outage)
			},
		},
		{
			Name:      "the pinned workflows were read in an earlier pass",
			Arrange:   func(s Scene) { retired(s).Pinned.At = Ago(time.Second) },
			RequeueIn: state.PinnedCacheTime - time.Second,
		},
		{
			Name: "a workflow is pinned by override to a Drained version", Arrange: func(s Scene) {
				retired(s).Pinned.Value.Any = true
			},
		},
		{
			Name:    "it gets its workers back",
			Arrange: func(s Scene) { retired(s).Pods(0, 0).Pinned.Value.Any = true },
			Does:    wakesV1, Says: "VersionWithoutWorkers",
		},
		{
			Name:    "a draining version's Deployment is deleted",
			Arrange: func(s Scene) { s.Finished().WithoutDeployment() },
			Does:    "create Deployment orders-v1", Says: "VersionWithoutWorkers",
		},
		{
			Name: "someone fixes an old version with kubectl set image",
			Arrange: func(s Scene) {
				s.Finished().Groups[0].Deployment.Spec.Template.Spec.Containers[0].Image = "orders:fixed"
			},
		},
		{
			Name:    "replicas is 0, and a draining version keeps a pod",
			Arrange: func(s Scene) { s.Finished(); s.Spec.Groups[0].Spec.Replicas = new(int32(0)) },
			Does:    "scale Deployment orders-v2 to 0",
		},
		{
			Name:    "the target's scaler holds it at zero before it ever polled",
			Arrange: func(s Scene) { s.AddAutoscaler(); s.V("v2").Pods(0, 0) },
			Does:    "scale Deployment orders-v2 to 1", Holds: Held(v1alpha1.HoldPods),
		},
		{
			Name: "KEDA holds a version with pinned work at zero, whatever Temporal calls it",
			Arrange: func(s Scene) {
				s.AddAutoscaler()
				v := retired(s).Pods(0, 0)
				v.Pinned.Value.Any, v.Groups[0].ScalesFromZero = true, true
			},
		},
		{Name: "once it is current, the scaler may", Arrange: func(s Scene) {
			s.AddAutoscaler()
			s.Finished()
			s.V("v2").Pods(0, 0)
		}},
		{
			Name:    "a restore from backup leaves an owner with another UID",
			Arrange: func(s Scene) { s.Finished().Groups[0].Deployment.OwnerReferences[0].UID = "before" },
			Does:    "update Deployment orders-v1",
		},
		{
			Name: "the spec cannot be parsed",
			Arrange: func(s Scene) {
				retired(s)
				s.Target, s.Spec.Invalid = "", errors.New("spec.sunset.deleteDelay: no")
			},
			Holds: Held(v1alpha1.HoldInvalidSpec), Says: "spec.sunset.deleteDelay",
		},
	})
}

func TestAVersionThatMayGetTrafficStaysAwake(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(Scene)
		want    bool
	}{
		"the current version during a rollout":        {func(Scene) {}, false},
		"the same, if it will be kept for a rollback": {func(s Scene) { s.V("v2").Record.Replaces = "v1" }, true},
		"a version that still ramps":                  {func(s Scene) { s.Finished().Ramps(10, time.Minute) }, true},
	} {
		s := NewScene()
		if c.arrange(s); s.MustStayAwake(s.Version("v1")) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestGroups(t *testing.T) {
	dropLast := func(s Scene) { s.Spec.Groups = s.Spec.Groups[:len(s.Spec.Groups)-1] }
	withOwnQueue := func(s Scene) {
		s.Grouped("flows", "gpu").Polls(Now, RefundsQueue)
		s.Queues[RefundsQueue] = state.Found(state.QueueState{LastPoll: map[state.BuildID]time.Time{"v2": Now},
			Pollers: map[state.BuildID][]string{"v2": {"1@orders-gpu-5d9c7b4f6-x2k44@"}}}, Now)
	}
	Run(t, []Case{
		{Name: "all groups run", Arrange: func(s Scene) { s.Grouped("flows", "gpu") }},
		{Name: "a release waits for every group", Holds: Held(v1alpha1.HoldPods),
			Says: `Group "gpu" of version v2 has no ready pods`, Arrange: func(s Scene) {
				s.Grouped("flows", "gpu").Groups[1].Pods = nil
				s.Routing.Value.Current = ""
			}},
		{Name: "but not for one that is meant to have no pods", Does: "make v2 current", Arrange: func(s Scene) {
			gpu := s.Grouped("flows", "gpu").Groups[1]
			gpu.Deployment.Spec.Replicas, gpu.Pods, s.Spec.Groups[1].Spec.Replicas, s.Routing.Value.Current = new(int32(0)), nil,
				new(int32(0)), ""
		}},
		{Name: "a group that joins in place keeps the version from being done", Holds: Held(v1alpha1.HoldPods),
			Says: `Group "gpu"`, Arrange: func(s Scene) {
				v := s.Grouped("flows", "gpu")
				v.Record.JoinedGroups, v.Groups[1].Pods = v.Record.JoinedGroups[:1], nil
			}},
		{
			Name: "one that had joined and lost its pod does not", Arrange: func(s Scene) {
				s.Grouped("flows", "gpu").Groups[1].Pods = nil
			},
		},
		{Name: "a group that leaves is deleted", Does: "delete Deployment orders-gpu", Arrange: func(s Scene) {
			s.Grouped("flows", "gpu")
			dropLast(s)
		}},
		{Name: "but not while another joins, which may be its new name", Holds: Held(v1alpha1.HoldPods), Says: `Group "cuda"`,
			Arrange: func(s Scene) {
				v := s.Grouped("cuda", "gpu")
				v.Record.JoinedGroups, v.Groups[0].Pods = nil, nil
				dropLast(s)
			}},
		{Name: "nor while Temporal cannot be read", Holds: Held(v1alpha1.HoldUnknown), Arrange: func(s Scene) {
			s.Grouped("flows", "gpu")
			dropLast(s)
			s.Routing = state.Failed[state.Routing](Outage)
		}},
		{Name: "nor before its own queues are on record", RequeueIn: 100 * time.Millisecond, Arrange: func(s Scene) {
			withOwnQueue(s)
			dropLast(s)
		}},
		{Name: "and then it is", Does: "delete Deployment orders-gpu", Arrange: func(s Scene) {
			withOwnQueue(s)
			dropLast(s)
			s.Save()
		}},
		{Name: "a setting changes in place", Does: "update Deployment orders-flows", Arrange: func(s Scene) {
			s.Grouped("flows")
			s.Spec.Groups[0].Spec.MinReadySeconds = 5
		}},
		{Name: "and not again, where a policy undoes that", Arrange: func(s Scene) {
			before := s.Grouped("flows").Groups[0].Deployment
			s.Spec.Groups[0].Spec.MinReadySeconds = 5
			outcomes := Succeed(rollout.Decide(s.Snapshot).Actions)
			outcomes[0].Deployment = before
			plan.Apply(s.Snapshot, outcomes)
		}},
	})
}
