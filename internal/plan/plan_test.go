package plan_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/plan"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/internal/state"
)

func TestMain(m *testing.M) { seeded.Main(m, 300) }

func TestMergeKeepsTheEarliestRequeue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delays := rapid.SliceOfN(rapid.IntRange(1, 99), 1, 5).Draw(t, "delays")
		var results []plan.Result
		for _, delay := range delays {
			results = append(results, plan.Result{RequeueAt: Now.Add(time.Duration(delay))}, plan.Result{})
		}
		if got := plan.Merge(results...).RequeueAt.Sub(Now); got != time.Duration(slices.Min(delays)) {
			t.Fatalf("got %s", got)
		}
	})
}

func TestActionsRunInStagesAndClaimOnce(t *testing.T) {
	sorted := plan.SortActions([]plan.Action{
		plan.DeleteWorkerDeployment{}, plan.ClaimManager{}, plan.ClearRamp{},
		plan.ClaimManager{}, plan.UnsetCurrent{}, plan.AddFinalizer{},
	})
	want := []plan.Action{
		plan.AddFinalizer{}, plan.ClaimManager{}, plan.ClearRamp{}, plan.UnsetCurrent{}, plan.DeleteWorkerDeployment{},
	}
	if !slices.Equal(sorted, want) {
		t.Errorf("got %v", sorted)
	}
}

func TestApplyShowsOnlyTheWritesThatSucceeded(t *testing.T) {
	promote := plan.SetRoute{Route: state.Route{Build: "v2", Share: state.All}}
	s := NewScene()
	if plan.Apply(s.Snapshot, []plan.Outcome{{Action: promote, Err: Outage, At: Now}}); s.Current().Build != "v1" {
		t.Errorf("after a failed write, %s is current", s.Current().Build)
	}
	plan.Apply(s.Snapshot, []plan.Outcome{{Action: promote, Token: []byte("next"), At: Now}})
	if s.Current().Build != "v2" || s.Role(s.Version("v1")) != state.RoleDraining ||
		string(s.Routing.Value.Token) != "next" {
		t.Errorf("the routing is %+v, and v1 is %s", s.Routing.Value, s.Version("v1").Status())
	}
}

func TestBackoffAddsAtMostATwentiethToAWait(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{
		0: state.FastPollInterval, time.Minute: 3 * time.Second, time.Hour: state.SlowPollInterval,
	} {
		if got := plan.RequeueWithBackoff(NewScene().Snapshot, Ago(waited)).RequeueAt.Sub(Now); got != want {
			t.Errorf("after %s: got %s, want %s", waited, got, want)
		}
	}
}
