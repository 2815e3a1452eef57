package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
)

// Window is the time during which the target had one share of new workflows.
type Window struct {
	Share Percent          `json:"share"`
	Since metav1.MicroTime `json:"since"`
	// Until is zero for the present step.
	Until time.Time `json:"-"`
}

// Measurement counts the workflows that started in a window.
type Measurement struct {
	Window
	Counts analysis.Step
	// Estimated is set if the counts go beyond a sample, and Open if they may still change.
	Estimated, Open bool
	// Retried is when the oldest workflow started whose first task is being retried on the target. It is
	// zero if there is none, or if the current version has such workflows too.
	Retried time.Time
	// Examples are IDs of bad workflows of the target.
	Examples []string
}

// Verdict is a failed analysis. It is stored.
type Verdict struct {
	Message string                  `json:"message"`
	Counts  v1alpha1.AnalysisStatus `json:"counts"`
}

// Status is how a tally is shown.
func (t Measurement) Status() v1alpha1.AnalysisStatus {
	return v1alpha1.AnalysisStatus{Target: t.Counts.Target, Current: t.Counts.Current, Estimated: t.Estimated}
}

// Windows are the steps of the present ramp, oldest first; none unless it is being analysed.
func (s *Snapshot) Windows() []Window {
	target, routing := s.Version(s.Target), s.Routing.Value
	if s.Spec.Analysis == nil || target == nil || target.Withdrawn() || s.TargetShare() == 0 {
		return nil
	}
	present := Window{Share: routing.Share, Since: MicroTime(Later(routing.ShareSince, routing.RampingSince))}
	windows := append(slices.DeleteFunc(slices.Clone(target.Record.Windows), func(w Window) bool {
		// Unversioned workers have no pinned workflows, by which alone an earlier step is judged.
		return routing.Current == "" || w.Share >= present.Share || w.Since.Time.Before(MicroTime(routing.RampingSince).Time)
	}), present)
	for i := range windows[1:] {
		windows[i].Until = windows[i+1].Since.Time
	}
	return windows
}

// NextMeasurementAt is when the present step should be counted again: often while it is young, and at its end.
func (s *Snapshot) NextMeasurementAt() time.Time {
	last := s.Measurements[s.TargetShare()].At
	due := last.Add(min(max(last.Sub(s.Routing.Value.ShareSince)/20, NormalPollInterval), SlowPollInterval))
	if _, end := s.CurrentStep(); last.Before(end) {
		return Earlier(due, end)
	}
	return due
}

// CurrentStepMeasurement is that of the step under way.
func (s *Snapshot) CurrentStepMeasurement() Reading[Measurement] {
	return s.Measurements[s.TargetShare()]
}

// judge returns a verdict against the ramping target, or nil. Workflows that take longer than a step
// are judged in a later one, with the others of their own.
func (s *Snapshot) judge() *Verdict {
	windows := s.Windows()
	if len(windows) == 0 {
		return nil
	}
	for _, window := range slices.Backward(windows) {
		if measurement := s.Measurements[window.Share]; measurement.Present() {
			if finding := s.Spec.Analysis.Judge(measurement.Value.Counts); finding != analysis.Nothing {
				return s.verdict(measurement.Value, s.describeFinding(finding, measurement.Value))
			}
		}
	}
	// What takes the current version down too is not the release's fault.
	target, current := s.Version(s.Target), s.Current()
	if why := s.WhyDown(target); why != "" && !s.recovering() && (current == nil || s.isHealthier(current, target)) {
		return s.verdict(s.CurrentStepMeasurement().Value, why)
	}
	return nil
}

// NoteOutage sets LastOutage, if Temporal has been away for a while or the current version is down. It
// rounds the time up, so that the record which holds it is rarely written.
func (s *Snapshot) NoteOutage() {
	away := !s.Routing.Known() && !s.FailingSince.IsZero() && s.Now.Sub(s.FailingSince) > s.Settings.PollerFreshness/2
	if away || s.Current() != nil && s.WhyDown(s.Current()) != "" {
		precision := s.Settings.PollerFreshness / 2
		s.LastOutage = MicroTime(s.Now.Truncate(precision).Add(precision)).Time
	}
}

// recordOutage keeps a restart from ending the time that a version has to come back.
func (d *decision) recordOutage() {
	if d.target == nil || d.Spec.Analysis == nil || d.target.Record.Current || d.target.Withdrawn() {
		return
	}
	if record := d.record(d.target); d.LastOutage.After(record.LastOutage.Time) && d.recovering() {
		record.LastOutage = MicroTime(d.LastOutage)
	}
}

// recovering allows for one version to come back later than the other. By default that outlasts the
// five minutes for which a kubelet may hold back a pod that crashed.
func (s *Snapshot) recovering() bool {
	return s.Now.Sub(Later(s.LastOutage, s.Version(s.Target).Record.LastOutage.Time)) < 4*s.Settings.PollerFreshness
}

func (s *Snapshot) verdict(measurement Measurement, why string) *Verdict {
	verdict := &Verdict{Message: fmt.Sprintf("Version %s was withdrawn. %s", s.Target, why), Counts: measurement.Status()}
	var ids []string
	for _, id := range measurement.Examples[:min(len(measurement.Examples), 3)] {
		verdict.Counts.BadWorkflows, ids = append(verdict.Counts.BadWorkflows, id), append(ids, fmt.Sprintf("%.100q", id))
	}
	if len(ids) > 0 {
		verdict.Message += " Open " + strings.Join(ids, ", ") + "."
	}
	return verdict
}

func (s *Snapshot) describeFinding(finding analysis.Finding, measurement Measurement) string {
	target, current, about, ceiling := measurement.Counts.Target, measurement.Counts.Current, "", ""
	if measurement.Estimated {
		about = "about "
	}
	if finding == analysis.AboveCeiling {
		ceiling = fmt.Sprintf(" That is above the ceiling of %.4g%%.", 100*s.Spec.Analysis.Ceiling)
	}
	return fmt.Sprintf("At %g%%, %s%d of its %d workflows failed, timed out or got stuck, against %d of %d on %s.%s",
		measurement.Share, about, target.Bad, target.Started, current.Bad, current.Started, DescribeBuild(s.Routing.Value.Current), ceiling)
}

// WhyDown says how a version has lost its workers; empty if it has not. A pod that is only being
// replaced is given as long as a poll counts.
func (s *Snapshot) WhyDown(v *Version) string {
	for _, g := range v.Groups {
		if g.crashingFraction() >= CrashingLimit {
			return fmt.Sprintf("Its pods keep crashing%s.", Suffix(g.NotReadyReason(s.Now)))
		}
	}
	if len(v.Queues()) > 0 && !slices.ContainsFunc(v.Queues(), func(q Queue) bool {
		return s.Liveness(v, q) != PollersDead || !s.Queues[q].FreshSince(s.StartedAt) || s.Recent(s.Queues[q].Value.LastPoll[v.Build]) || s.Recent(v.PollerGaps[q].Since)
	}) && !v.ScaledToZero() && !s.Starting(v) {
		return "It lost all its pollers. " + s.WhyNoPollers(v, v.Queues())
	}
	return ""
}

// isHealthier reports whether the current version clearly does better than a target that is down: at most
// half as large a part of its pods crash, and it has just been seen polling.
//
// Two versions that are cut off together are not found dead at the same moment, so the poll must be a
// recent one. An idle worker thus delays a verdict by less than a minute.
func (s *Snapshot) isHealthier(current, target *Version) bool {
	return 2*current.CrashingFraction() <= max(target.CrashingFraction(), CrashingLimit) &&
		slices.ContainsFunc(current.Queues(), func(q Queue) bool {
			return s.Liveness(current, q) == PollersBusy || s.Polls(current, q) && s.StartedAt.Sub(s.Queues[q].Value.LastPoll[current.Build]) < s.Settings.PollerFreshness/4
		})
}

// CrashingLimit is the fraction of a group's pods from which on its version counts as down.
const CrashingLimit = 0.5

// CrashingFraction is that of the version's worst group.
func (v *Version) CrashingFraction() (worst float64) {
	for _, g := range v.Groups {
		worst = max(worst, g.crashingFraction())
	}
	return worst
}

func (g *Group) crashingFraction() float64 {
	return min(float64(g.count(crashLoops))/float64(max(g.Wanted(), 1)), 1)
}

func crashLoops(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.RestartCount >= 2 && c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
	})
}

// watchAnalysis keeps the counts coming, also while something else holds the ramp.
func (d *decision) watchAnalysis() {
	windows := d.Windows()
	if len(windows) == 0 || !d.Routing.Value.ShareSince.After(d.StartedAt) { // Else the time is ours, not Temporal's.
		d.record(d.target).Windows = windows
	}
	if len(windows) > 0 && d.CurrentStepMeasurement().Err == nil {
		d.lookBy(Later(d.NextMeasurementAt(), d.MeasurementDeferredUntil))
	}
}

// holdForAnalysis lets a step end only on counts from after its end.
func (d *decision) holdForAnalysis() {
	if len(d.Windows()) == 0 || d.plan.Held(HoldStep) {
		return
	}
	_, end := d.CurrentStep()
	measurement, policy := d.CurrentStepMeasurement(), d.Spec.Analysis
	switch retried := measurement.Value.Retried; {
	case d.MeasurementError() != nil:
		d.holdUnknown("the counts of workflows for the analysis", d.MeasurementError())
	case !measurement.FreshSince(end):
		d.hold(HoldUnknown, "Waiting for a fresh reading of the counts of workflows for the analysis.")
	case !retried.IsZero() && (end.IsZero() || retried.Before(end)):
		d.hold(HoldAnalysis, "The step does not end while workflows that started on %s are stuck on their first workflow task. See its logs.", d.Target)
	case policy.HoldOnNoData && measurement.Value.Counts.Target.Started < policy.MinSample:
		d.hold(HoldAnalysis, "The step does not end until %d workflows have started on %s, because analysis.onNoData is Hold.", policy.MinSample, d.Target)
	}
}

// Searchable reports whether a visibility query can name this text. The server escapes each value for MySQL,
// so on its other SQL stores one with these characters matches nothing, or is an error.
func Searchable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == '"' || r == '\\' || unicode.IsControl(r) })
}

const NotSearchable = "has a double quote, a backslash or a control character, which Temporal cannot search for"

// holdForUnsearchableQueues refuses a ramp in which the analysis would miss the stuck workflows of a queue.
func (d *decision) holdForUnsearchableQueues() {
	if d.Spec.Analysis == nil || d.plan.Route.Share == All && d.TargetShare() == 0 {
		return
	}
	if names := slices.DeleteFunc(d.target.WorkflowQueues(), Searchable); len(names) > 0 {
		d.hold(HoldInvalid, "spec.rollout.analysis cannot find stuck workflows on the task queue %.200q: its name %s. Rename the queue, or add it to spec.workerOptions.ignoreTaskQueues.",
			names[0], NotSearchable)
	}
}

func (s *Snapshot) MeasurementError() *Error {
	for _, window := range s.Windows() {
		if err := s.Measurements[window.Share].Err; err != nil {
			return err
		}
	}
	return nil
}
