package state

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
)

// Windows returns the steps of the running ramp, oldest first, or else the time after the promotion. It is empty unless
// the target is being analysed.
func (s *Snapshot) Windows() []analysis.Window {
	target, routing := s.TargetVersion(), s.Routing.Value
	if s.Verifying() && target.Record.ReportedVerdict == nil {
		return []analysis.Window{{Share: All, Since: MicroTime(routing.CurrentSince)}}
	}
	if s.Spec.Analysis == nil || target == nil || target.Withdrawn() || s.TargetShare() == 0 {
		return nil
	}
	present := analysis.Window{Share: routing.Share, Since: MicroTime(Later(routing.ShareSince, routing.RampingSince))}
	windows := append(slices.DeleteFunc(slices.Clone(target.Record.Windows), func(w analysis.Window) bool {
		// An earlier step is judged only by pinned workflows, and unversioned workers have none.
		return routing.Current == "" || w.Share >= present.Share || w.Since.Time.Before(MicroTime(routing.RampingSince).Time)
	}), present)
	for i := range windows[1:] {
		windows[i].Until = windows[i+1].Since.Time
	}
	return windows
}

// AnalysedShare is the share of the last of the Windows.
func (s *Snapshot) AnalysedShare() Percent {
	if s.Verifying() {
		return All
	}
	return s.TargetShare()
}

// AnalysedStep returns when the last of the Windows began, and when it is due to end. end is zero if the spec has no
// step with its share.
func (s *Snapshot) AnalysedStep() (since, end time.Time) {
	if since = s.Routing.Value.CurrentSince; s.Verifying() {
		return since, since.Add(s.Spec.AfterPromotion())
	}
	_, end = s.CurrentStep()
	return s.Routing.Value.ShareSince, end
}

// Signals returns the signals of the analysis, with analysis.Workflows first.
func (s *Snapshot) Signals() []analysis.Signal {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Measurements)), func(signal analysis.Signal) bool {
		return signal == analysis.Workflows
	})
	return slices.Insert(others, 0, analysis.Workflows)
}

// AnalysisPolicy returns the spec's policy, with the number of signals that share its limit on false alarms.
func (s *Snapshot) AnalysisPolicy() analysis.Policy {
	policy := ptr.Deref(s.Spec.Analysis, analysis.Policy{})
	policy.Signals = len(slices.DeleteFunc(s.Signals(), analysis.Signal.IsCheck))
	policy.IgnoredActivities = s.Spec.Health.IgnoreActivityTypes
	return policy
}

// AnalysisQuery returns the query for the last of the Windows. It is empty if there is none.
func (s *Snapshot) AnalysisQuery() analysis.Query {
	target, windows := s.TargetVersion(), s.Windows()
	if len(windows) == 0 {
		return analysis.Query{}
	}
	polls := func(task QueueType) bool {
		return slices.ContainsFunc(target.Queues(), func(q Queue) bool { return q.Type == task })
	}
	routedSince := s.Routing.Value.RampingSince
	if s.Verifying() {
		routedSince = s.Routing.Value.CurrentSince
	}
	queues := slices.DeleteFunc(target.WorkflowQueues(), func(name string) bool { return !Searchable(name) })
	var gates []string
	for _, step := range s.Spec.Steps {
		for _, queue := range queues {
			if step.Gate != nil && !s.Verifying() {
				gates = append(gates, s.Spec.GateID(s.Target, step.Share, queue))
			}
		}
	}
	query := analysis.Query{
		Window: windows[len(windows)-1], RoutedSince: routedSince,
		Target: s.Target, Current: s.Baseline(), Promoted: s.Verifying(), OutageSeen: s.OutageSeen(),
		Queues: queues, Gates: gates,
		HasActivities: polls(Activity), HasNexus: polls(Nexus), Policy: s.AnalysisPolicy(),
	}
	query.Subjects.Target, query.Subjects.Current = s.CheckSubject(s.Target), s.CheckSubject(s.Baseline())
	return query
}

// CheckSubject describes a version to the checks.
func (s *Snapshot) CheckSubject(build BuildID) analysis.Subject {
	subject := analysis.Subject{Worker: s.Spec.Worker, Build: build}
	if v := s.Version(build); v != nil {
		for _, g := range v.Groups {
			subject.Deployments = append(subject.Deployments, s.deploymentName(v, g))
		}
	}
	return subject
}

func (s *Snapshot) deploymentName(v *Version, g *Group) string {
	if g.Deployment != nil {
		return g.Deployment.Name
	}
	return s.NameFor(v, g)
}

// AnalysisStatus returns what the signals have measured in one of the Windows.
func (s *Snapshot) AnalysisStatus(share Percent) v1alpha1.AnalysisStatus {
	workflows, policy := s.Measurements[analysis.Workflows][share].Value, s.AnalysisPolicy()
	status := v1alpha1.AnalysisStatus{
		Target: workflows.Counts.Target, Current: workflows.Counts.Current, Estimated: workflows.Estimated,
	}
	for _, signal := range s.Signals() {
		if m := s.Measurements[signal][share].Value; m.Check != nil || !signal.IsCheck() {
			status.Signals = append(status.Signals, policy.Status(signal, m))
		}
	}
	return status
}

// StepMeasurement returns a signal's measurement of the running step.
func (s *Snapshot) StepMeasurement(signal analysis.Signal) Reading[analysis.Measurement] {
	return s.Measurements[signal][s.AnalysedShare()]
}

// NextMeasurementAt returns when the running step should be measured again.
func (s *Snapshot) NextMeasurementAt() time.Time {
	since, end := s.AnalysedStep()
	return analysis.NextDue(s.StepMeasurement(analysis.Workflows).At, since, end)
}

// MeasurementError returns the error of the first failed measurement of the Windows, or nil.
func (s *Snapshot) MeasurementError() *Error {
	for _, window := range s.Windows() {
		for _, signal := range s.Signals() {
			if err := s.Measurements[signal][window.Share].Err; err != nil {
				return err
			}
		}
	}
	return nil
}

// LatestOutage returns the next value for LastOutage. There is an outage if Temporal has been unreachable for a while,
// or if the Baseline is down. The time is rounded up, so that the record which holds it is rarely written.
func (s *Snapshot) LatestOutage() time.Time {
	precision := s.Settings.PollerFreshness / 2
	unreachable := !s.Routing.Known() && !s.FailingSince.IsZero() && s.Now.Sub(s.FailingSince) > precision
	if baseline := s.Version(s.Baseline()); unreachable || baseline != nil && s.WhyDown(baseline) != "" {
		return MicroTime(s.Now.Truncate(precision).Add(precision)).Time
	}
	return s.LastOutage
}

// Searchable reports whether a visibility query can contain this text. The server escapes each value for MySQL. On its
// other SQL stores, a value with one of these characters then matches nothing, or causes an error.
func Searchable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == '"' || r == '\\' || unicode.IsControl(r) })
}

// SearchableEverywhere also excludes a question mark, which fails the whole query on PostgreSQL. Use it for one
// tenant's text in a query that others share.
func SearchableEverywhere(text string) bool { return Searchable(text) && !strings.Contains(text, "?") }

// NotSearchable describes a name for which Searchable is false.
const NotSearchable = "has a double quote, a backslash or a control character, which Temporal cannot search for"
