package observe

import (
	"testing"

	"github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/state"
)

func TestJobStaysCompleteUntilItIsRecorded(t *testing.T) {
	const key = "Job.batch/migrate"
	gone, runsAgain := state.Dependency{Key: key, Absent: true}, state.Dependency{Key: key, Seen: true}
	for name, c := range map[string]struct {
		job         state.Dependency
		finishedFor state.BuildID
		want        bool
	}{
		"its TTL has removed it":          {gone, "v2", true},
		"it finished for another release": {gone, "v1", false},
		"it runs again":                   {runsAgain, "v2", false},
	} {
		s := scenario.NewScene()
		s.Dependencies = []state.Dependency{c.job}
		dependencies, unrecorded := withFinishedJobs(s.Snapshot, map[string]state.BuildID{key: c.finishedFor})
		if _, kept := unrecorded[key]; dependencies[0].Finished != c.want || kept != c.want || s.Dependencies[0].Finished {
			t.Errorf("%s: got %+v and %v", name, dependencies, unrecorded)
		}
	}
}
