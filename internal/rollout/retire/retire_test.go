package retire_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/rollout"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

const stopsV1, wakesV1 = "scale Deployment orders-v1 to 0", "scale Deployment orders-v1 to 1"

func TestRetirement(t *testing.T) {
	const day = 24 * time.Hour
	Run(t, []Case{
		{Name: "a settled object is looked at when its last poll goes stale", Arrange: func(s Scene) {
			s.Finished()
			s.Versions = s.Versions[1:]
		}, RequeueIn: 84 * time.Second},
		{
			Name: "a draining version is looked at every 20 s", Arrange: func(s Scene) { s.Finished() },
			RequeueIn: 20 * time.Second,
		},
		{
			Name: "a drained version lingers", Arrange: func(s Scene) { s.Finished().Drained(time.Hour - 5*time.Second) },
			RequeueIn: 5 * time.Second,
		},
		{Name: "then its pods stop", Arrange: func(s Scene) { s.Finished().Drained(time.Hour) }, Does: stopsV1},
		{
			Name: "its Deployment stays for the sum of both delays", Arrange: func(s Scene) {
				s.Finished().Drained(day+59*time.Minute).Pods(0, 0)
			},
		},
		{
			Name: "then it goes", Arrange: func(s Scene) { s.Finished().Drained(day+time.Hour).Pods(0, 0) },
			Does: "delete Deployment orders-v1",
		},
		{
			Name:    "then Temporal's record goes",
			Arrange: func(s Scene) { s.Finished().Drained(2 * day).WithoutDeployment() },
			Does:    "delete version v1 in Temporal",
		},
		{
			Name: "records pile up, and one that cannot be deleted blocks no other",
			Arrange: func(s Scene) {
				s.Finished().Drained(2 * day).WithoutDeployment().DeleteFailure = &state.FailedAttempt{
					Err: &state.Error{Kind: state.ErrorPermanent, Message: "damaged"}, At: Ago(time.Minute),
				}
				for i := range 9 {
					s.Add(state.BuildID(fmt.Sprint("x", i)), 9*day).Drained(8 * day).Groups = nil
				}
			},
			Does: "delete version x0 in Temporal; delete version x1 in Temporal; delete version x2 in Temporal; delete " +
				"version x3 in Temporal",
			Says: "Cannot delete version v1 in Temporal: damaged",
		},
		{
			Name: "a deletion that keeps being denied is reported, and tried again",
			Arrange: func(s Scene) {
				denied := &state.Error{Kind: state.ErrorDenied, Message: "denied"}
				s.Finished().Drained(2 * day).WithoutDeployment().DeleteFailure = &state.FailedAttempt{
					Err: denied, At: Ago(20 * time.Second), Since: Ago(time.Minute),
				}
			},
			Does: "delete version v1 in Temporal", Says: "v1 in Temporal: denied",
		},
		{
			Name: "a build that never became current is stopped at once, and its gate ended",
			Arrange: func(s Scene) {
				s.Target = "v1"
				s.V("v2").Pinned.Value.Gates = []state.Execution{{WorkflowID: "gate"}}
			},
			Does: "scale Deployment orders-v2 to 0; end the gate of v2",
		},
		{
			Name: "also where its gate made Temporal call it Draining",
			Arrange: func(s Scene) {
				s.Target = "v1"
				s.V("v2").Registration.Value.Status = v1alpha1.VersionDraining
			},
			Does: "scale Deployment orders-v2 to 0",
		},
		{
			Name: "also just after we have routed to another",
			Arrange: func(s Scene) {
				s.Target = s.Add("v3", time.Minute).Build
				s.V("v3").BecameCurrent(time.Second)
				s.OwnRoutingSince = Ago(time.Minute)
			},
			Does: "scale Deployment orders-v2 to 0",
		},
		{
			Name: "it is removed after deleteDelay alone",
			Arrange: func(s Scene) {
				s.Target = "v1"
				s.V("v2").Pods(0, 0).Record.RetiredAt = metav1.NewMicroTime(Ago(day))
			},
			Does: "delete Deployment orders-v2",
		},
		{
			Name:    "a scaler never revives a retired version",
			Arrange: func(s Scene) { s.AddAutoscaler(); s.Finished().Drained(2*time.Hour).Pods(3, 3) },
			Does:    stopsV1,
		},
	})
}

func TestRevisionGoesWithTemporalsRecord(t *testing.T) {
	s := NewScene()
	v1 := s.Finished().Drained(48 * time.Hour).WithoutDeployment()
	decided := rollout.Decide(s.Snapshot)
	v1.Record = decided.FinalActions[0].(plan.SaveRevision).Record
	plan.Apply(s.Snapshot, Succeed(decided.Actions))
	if action := rollout.Decide(s.Snapshot).FinalActions[0]; action != (plan.DeleteRevision{
		Subject: plan.Of(v1.Version),
	}) {
		t.Errorf("would %s", action)
	}
}
