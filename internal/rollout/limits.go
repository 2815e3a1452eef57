package rollout

import (
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// certificateWarningPeriod is how long before a client certificate expires it is reported.
const certificateWarningPeriod = 7 * 24 * time.Hour

// versionsInUse counts the versions that Temporal could not delete to make room for a new one.
func (d *decision) versionsInUse() (n int) {
	for _, v := range d.Versions {
		if v.Wanted() > 0 || (v.Registration.Present() && v.Pinned.Known() && !d.EligibleForDeletion(v)) {
			n++
		}
	}
	return n
}

// holdForVersionLimit refuses to start a version that Temporal might have no room for.
func (d *decision) holdForVersionLimit() (held bool) {
	if d.target.HasDeployment() || d.target.Registration.Present() || d.target.Record.Current || d.versionsInUse() < d.Settings.VersionLimit {
		return false
	}
	d.hold(HoldVersionLimit, "Version %s is not started, because %d versions still have work or pods, which is the limit. Let old workflows end, or shorten sunset.scaledownDelay.",
		d.Target, d.Settings.VersionLimit)
	return true
}

// watchLimits reports what will stop rollouts soon.
func (d *decision) watchLimits() {
	if limit := d.Settings.VersionLimit; d.versionsInUse()*10 >= limit*9 {
		d.problem(v1alpha1.ReasonVersionLimitNear, "",
			"The versions that still have work or pods are at or near the limit of %d, past which no new one starts. See keptBy in status.deprecatedVersions.", limit)
	}
	if expiry := d.CertificateExpiry; !expiry.IsZero() && expiry.Sub(d.Now) < certificateWarningPeriod {
		d.problem(v1alpha1.ReasonCertificateExpiring, "", "The client certificate of %s expires at %s. Renew it.",
			d.Spec.Connection, expiry.UTC().Format(time.RFC3339))
	}
}
