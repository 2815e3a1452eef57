package plan

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Apply updates a snapshot with the replies to our own writes. Reading again would not work: Temporal blocks a read for
// a second or two after a change, and a Kubernetes cache may be late.
func Apply(s *state.Snapshot, outcomes []Outcome) {
	for _, o := range outcomes {
		s.Now = o.At
		switch {
		case ChangesWorkflow(o.Action):
			applyToMove(s.Moves, o)
		case o.Err != nil:
			applyFailure(s, o)
		default:
			applySuccess(s, o)
		}
	}
}

func applyFailure(s *state.Snapshot, o Outcome) {
	v := s.Version(o.Action.Version())
	switch a := o.Action.(type) {
	case CreateDeployment, UpdateDeployment:
		if o.Err.Kind == state.ErrorInvalid && v.Build == s.Target {
			v.TemplateErr = o.Err
		}
	case CommitRecord:
		v.UnsavedVerdict = a.Record.Verdict
	case DeleteVersion:
		since := o.At
		if last := v.DeleteFailure; last != nil && last.Err.Kind == o.Err.Kind {
			since = last.Since
		}
		v.DeleteFailure = &state.FailedAttempt{Err: o.Err, At: o.At, Since: since}
	}
}

func applySuccess(s *state.Snapshot, o Outcome) {
	v, routing := s.Version(o.Action.Version()), &s.Routing.Value
	if o.Action.Stage() == StageRoute {
		routing.Token, routing.LastModifier = o.Token, s.Settings.Identity
	}
	switch a := o.Action.(type) {
	case CreateDeployment:
		v.Include(a.Group).Deployment = o.Deployment
	case UpdateDeployment:
		g := v.Include(a.Group)
		g.Deployment, g.LastPatch = o.Deployment, state.SettingsChange(o.Deployment, a.To)
	case ScaleDeployment:
		v.Include(a.Group).Deployment = o.Deployment
	case DeleteDeployment:
		g := v.Include(a.Group)
		g.Deployment, g.Saved = nil, g.LastSeen()
	case CommitRecord:
		v.Record, v.UnsavedVerdict, v.RevisionHash = a.Record, nil, o.RevisionHash
	case SaveRevision:
		v.RevisionHash = o.RevisionHash
	case SaveConfigSnapshot:
		s.Configuration.Snapshots[a.Snapshot.Name] = state.Found(true, o.At)
		s.Configuration.Backups[a.Snapshot.Name] = o.Backup
	case DeleteConfigSnapshot:
		delete(s.Configuration.Backups, a.Backup.Name)
	case StartGate:
		v.Gates[a.Queue] = state.Found(state.GateRun{
			Queue: a.Queue, RunID: o.RunID, Status: v1alpha1.WorkflowRunning, Started: o.At, Retry: a.Retry,
		}, o.At)
	case EndGate:
		v.EndedGates = append(v.EndedGates, a.Run.WorkflowID)
		v.Pinned.Value.Gates = slices.DeleteFunc(slices.Clone(v.Pinned.Value.Gates),
			func(run state.Execution) bool { return run == a.Run })
	case ClaimManager:
		routing.Manager = s.Settings.Identity
	case ClearRamp:
		demote(s, routing.Ramping, o.At)
		routing.Ramping, routing.Share, routing.RampingSince = "", 0, o.At
	case SetRoute:
		applyRoute(s, v, a.Share, o.At)
	case UnsetCurrent:
		demote(s, routing.Current, o.At)
		routing.Current, routing.CurrentSince = "", o.At
	case DeleteWorkerDeployment:
		s.Routing = state.NotFound[state.Routing](o.At)
	case AddFinalizer:
		s.Spec.HasFinalizer = true
	case SetMetadata:
		v.Details.Value.HasMetadata = true
	case DeleteVersion:
		v.Registration, v.DeleteFailure = state.NotFound[state.Registration](o.At), nil
		routing.LastModifier = s.Settings.Identity
	}
}

func applyRoute(s *state.Snapshot, v *state.Version, share state.Percent, at time.Time) {
	routing, registration := &s.Routing.Value, &v.Registration.Value
	registration.EverRouted, registration.DrainedSince = true, time.Time{}
	if share < state.All {
		if routing.Ramping != v.Build {
			routing.Ramping, routing.RampingSince = v.Build, at
		}
		routing.Share, routing.ShareSince, registration.Status = share, at, v1alpha1.VersionRamping
		return
	}
	if v.LastCurrent().IsZero() {
		v.FirstPromotedAt = at
	}
	demote(s, routing.Current, at)
	routing.Current, routing.CurrentSince, routing.Ramping, routing.Share = v.Build, at, "", 0
	registration.Status, registration.BecameCurrent = v1alpha1.VersionCurrent, at
}

func demote(s *state.Snapshot, build state.BuildID, at time.Time) {
	if v := s.Version(build); v != nil {
		registration := &v.Registration.Value
		registration.Status, registration.EverRouted, registration.Deactivated = v1alpha1.VersionDraining, true, at
	}
}

// IsTemplateError reports whether an applied outcome is the API server's rejection of the target's pod template.
func IsTemplateError(s *state.Snapshot, o Outcome) bool {
	v := s.Version(o.Action.Version())
	return v != nil && o.Err != nil && v.TemplateErr == o.Err
}
