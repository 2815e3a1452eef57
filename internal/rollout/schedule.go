package rollout

import "time"

// How soon to look again. Kubernetes tells us of its changes, but Temporal must be asked.
const (
	// FastPollInterval is for what should happen any moment now.
	FastPollInterval = 100 * time.Millisecond
	// NormalPollInterval is for a verdict that somebody waits for.
	NormalPollInterval = 3 * time.Second
	// SlowPollInterval is for what drains, awaits deletion or is failing.
	SlowPollInterval = 20 * time.Second
)

// FailureGracePeriod is how long a call must keep failing before that shows in a condition.
const FailureGracePeriod = 15 * time.Second

// RetryAt is when to try again something that has been failing since a time: soon at first, then
// less and less often, and on time to report it.
func RetryAt(since, now time.Time) time.Time {
	next := now.Add(min(max(now.Sub(since)/2, 2*FastPollInterval), SlowPollInterval-5*time.Second))
	if reportAt := since.Add(FailureGracePeriod); now.Before(reportAt) {
		return Earlier(next, reportAt)
	}
	return next
}

// schedule adds the looks that no single concern asks for. A settled object is looked at when its
// newest known poll is about to stop proving life, which is once a minute for idle workers.
func (d *decision) schedule() {
	if len(d.plan.Holds) > 0 || len(d.plan.Problems) > 0 {
		d.lookWithin(SlowPollInterval)
	}
	if d.plan.Held(HoldManual, HoldConflict, HoldMismatch, HoldManager, HoldGateInput) {
		d.lookWithin(SlowPollInterval / 4)
	}
	if len(d.ReadErrors()) > 0 {
		d.lookAt(RetryAt(d.FailingSince, d.Now))
	}
	if d.Now.Before(d.SettledAt()) && len(d.Deprecated()) > 0 {
		d.lookAt(d.SettledAt())
	}
	for _, v := range d.Versions {
		if d.NeedsPollers(v) && !v.ScaledToZero() {
			d.schedulePollers(v)
		}
	}
}

func (d *decision) schedulePollers(v *Version) {
	if since := d.StartingSince(v); !since.IsZero() {
		d.lookSoon(since)
		d.lookAt(since.Add(d.Settings.PollerFreshness))
	}
	// A new version's queues register one by one, and mostly within a moment.
	d.lookAt(v.Registration.Value.Created.Add(NormalPollInterval))
	d.lookAt(v.Registration.Value.Created.Add(RegistrationTime))
	for _, q := range v.Queues() {
		switch d.Liveness(v, q) {
		case PollersActive:
			d.lookBy(d.Queues[q].Value.LastPoll[v.Build].Add(d.Settings.PollerFreshness))
			continue
		case PollersNotListed:
			d.lookBy(v.PollerGaps[q].Since.Add(d.Settings.PollerFreshness))
		case PollersDead:
			d.lookSoon(v.LastPodReady())
		case PollersBusy, PollersUnknown:
		}
		d.lookWithin(min(SlowPollInterval, d.Settings.PollerFreshness/4))
	}
}

// lookAt asks for a look at t, unless that is past.
func (d *decision) lookAt(t time.Time) {
	if t.After(d.Now) {
		d.plan.RequeueAt = Earlier(d.plan.RequeueAt, t)
	}
}

// lookBy asks for a look at t, or in a moment if that is past.
func (d *decision) lookBy(t time.Time) { d.lookAt(Later(t, d.Now.Add(FastPollInterval))) }

func (d *decision) lookWithin(interval time.Duration) { d.lookBy(d.StartedAt.Add(interval)) }

// lookSoon watches for something that has been expected since a time. The delay that it adds stays
// a twentieth of the wait, and what never comes costs little.
func (d *decision) lookSoon(since time.Time) {
	d.lookAt(d.Now.Add(min(max(d.Now.Sub(since)/20, FastPollInterval), SlowPollInterval)))
}
