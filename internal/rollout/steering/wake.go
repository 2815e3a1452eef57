package steering

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/state"
)

const longestWake = 7 * 24 * time.Hour

func wake(s *state.Snapshot, r Request) (Decision, error) {
	v := s.Version(r.Build)
	length, err := cmp.Or(r.For, "1h").Parse()
	switch {
	case err != nil || length > longestWake:
		return refuse("the time must be a duration of at most 7d, such as 1h, and not %q", r.For)
	case v == nil || !v.HasDeployment():
		return refuse("there is no version %q with a Deployment; sunset.deleteDelay says how long one stays", r.Build)
	case r.Build == s.Target, slices.Contains(s.Serving(), v):
		return refuse("version %s is not an old version, so it has its workers already", r.Build)
	case s.Role(v) == state.RoleDraining && v.Wanted() == 0:
		return refuse("version %s has open workflows, so its autoscaler decides how many pods it has", r.Build)
	}
	d := Decision{Build: r.Build, Record: v.Record.SteeringRecord}
	d.Record.WakeUntil = state.MicroTime(s.Now.Add(length).Truncate(time.Second))
	d.message = "Version " + string(r.Build) + " keeps a pod until " + d.Record.WakeUntil.UTC().Format(time.RFC3339) + "."
	return d, nil
}
