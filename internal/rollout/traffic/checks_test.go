package traffic_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

// checked ends a step whose one check has this last result.
func checked(
	onFailure v1alpha1.CheckFailurePolicy, result v1alpha1.SignalResult, bad int32, more ...func(Scene),
) func(Scene) {
	return func(s Scene) {
		s.Counted(2*time.Minute, 0)
		m := analysis.CheckMeasurement{Check: analysis.Check{Name: "latency", BadWindows: 3, OnFailure: onFailure}}
		m.Result, m.BadWindows, m.Message = result, bad, "The cause."
		s.Spec.Analysis.Checks = []analysis.Check{m.Check}
		s.Measurements[m.Check.Signal()] = map[state.Percent]state.Reading[analysis.Measurement]{
			25: state.Found(analysis.Measurement{Window: analysis.Window{Share: 25}, Check: &m}, Now),
		}
		for _, arrange := range more {
			arrange(s)
		}
	}
}

func TestChecks(t *testing.T) {
	const goesOn = "make v2 current"
	held := Held(v1alpha1.HoldCheck)
	Run(t, []Case{
		{Name: "passes", Arrange: checked("Withdraw", "Pass", 0), Does: goesOn},
		{Name: "no data", Arrange: checked("Withdraw", "NoData", 0), Does: goesOn},
		{
			Name: "no data, with onNoData Hold", Holds: held, Says: "has no result yet",
			Arrange: checked("Withdraw", "NoData", 0, func(s Scene) { s.Spec.Analysis.HoldOnNoData = true }),
		},
		{Name: "unreachable", Arrange: checked("Withdraw", "Unreachable", 2), Holds: held, Says: "cannot be run. The cause."},
		{Name: "two bad windows", Arrange: checked("Withdraw", "Fail", 2), Holds: held, Says: "2 of 3 bad windows"},
		{Name: "failed, with Hold", Arrange: checked("Hold", "Fail", 3), Holds: held, Says: "has failed in 3 windows"},
		{Name: "failed, with Report", Arrange: checked("Report", "Fail", 3), Does: goesOn, Says: "has failed in 3 windows"},
		{Name: "unreachable, with Report", Arrange: checked("Report", "Unreachable", 0), Does: goesOn},
	})
}

func TestApprovals(t *testing.T) {
	step := func(since time.Duration, promotion *state.Promotion, groups ...string) func(Scene) {
		return func(s Scene) {
			s.Steps(25, 50)
			s.Spec.Steps[0].Approval = &v1alpha1.Approval{Groups: groups}
			s.V("v2").Ramps(25, since).Record.Steering.Promotion = promotion
		}
	}
	held := Held(v1alpha1.HoldApproval)
	Run(t, []Case{
		{Name: "the pause comes first", Arrange: step(time.Second, nil), Holds: Held(v1alpha1.HoldStep)},
		{Name: "waits", Arrange: step(time.Hour, nil), Holds: held, Says: "needs the approval of a person"},
		{Name: "approved", Arrange: step(time.Hour, &state.Promotion{From: 25}), Does: "ramp v2 to 50%"},
		{
			Name: "an earlier promote --full", Arrange: step(time.Hour, &state.Promotion{Full: true}, "release"),
			Holds: held, Says: `a member of "release". That cannot be enforced`,
		},
	})
}
