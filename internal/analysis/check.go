package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Check is an entry of analysis.checks, with its defaults.
type Check struct {
	Name     string
	Provider v1alpha1.ProviderReference
	// Prometheus is nil for a webhook.
	Prometheus *v1alpha1.PrometheusCheck
	Window     time.Duration
	BadWindows int32
	OnFailure  v1alpha1.CheckFailurePolicy
}

const checkPrefix = "checks/"

// Signal is the name of the check among the signals.
func (c Check) Signal() Signal { return Signal(checkPrefix + c.Name) }

// IsCheck reports whether the signal is a Check.
func (s Signal) IsCheck() bool { return strings.HasPrefix(string(s), checkPrefix) }

// ParseCheck returns an error that starts with the field, within the check.
func ParseCheck(in v1alpha1.Check) (Check, error) {
	window, err := cmp.Or(in.Window, "1m").Parse()
	if err != nil || window < 5*time.Second || window > time.Hour {
		return Check{}, errors.New("window: must be a duration from 5s to 1h, such as 2m")
	}
	check := Check{
		Name: in.Name, Provider: in.ProviderRef, Prometheus: in.Prometheus.DeepCopy(), Window: window.Round(time.Second),
		BadWindows: ptr.Deref(in.BadWindows, 3), OnFailure: cmp.Or(in.OnFailure, v1alpha1.CheckWithdraw),
	}
	limits := check.Prometheus
	if limits == nil {
		return check, nil
	}
	if _, err := ResolveQuery(limits.Query, Subject{}, window); err != nil {
		return Check{}, fmt.Errorf("prometheus.query: %w", err)
	}
	if limits.Min != nil && limits.Max != nil && *limits.Min > *limits.Max {
		return Check{}, errors.New("prometheus.min: must not be above max")
	}
	switch hasLimit := check.Compares() || limits.Max != nil || limits.Min != nil; {
	case hasLimit:
	case limits.Preset == v1alpha1.PresetActivityErrors:
		limits.MaxIncrease = new(0.05)
	default:
		limits.MaxIncreasePercentage = new(100.0)
	}
	return check, nil
}

// Compares reports whether the check needs the value of the current version.
func (c Check) Compares() bool {
	return c.Prometheus != nil && (c.Prometheus.MaxIncrease != nil || c.Prometheus.MaxIncreasePercentage != nil)
}

// CheckResult is what a provider said about one window.
type CheckResult struct {
	Result v1alpha1.SignalResult
	// Waits is set if the step must not end on this NoData: the first window has not ended, or a webhook said Wait.
	Waits bool
	// Message is a sentence. It has no address, and no text from the provider.
	Message string
	v1alpha1.CheckStatus
}

// JudgeValues compares the values of a query with the check's limits. NaN stands for a version without data.
func (c Check) JudgeValues(target, current float64) CheckResult {
	limits := c.Prometheus
	r := CheckResult{Result: v1alpha1.SignalFail}
	r.TargetValue, r.CurrentValue = formatValue(target), formatValue(current)
	allowed := current + ptr.Deref(limits.MaxIncrease, 0) +
		math.Abs(current)*ptr.Deref(limits.MaxIncreasePercentage, 0)/100
	switch {
	case math.IsNaN(target):
		r.Result, r.Message = v1alpha1.SignalNoData, "The query gives no number for the target."
	case target > ptr.Deref(limits.Max, math.Inf(1)):
		r.Message = fmt.Sprintf("The value %s is above the maximum of %g.", r.TargetValue, *limits.Max)
	case target < ptr.Deref(limits.Min, math.Inf(-1)):
		r.Message = fmt.Sprintf("The value %s is below the minimum of %g.", r.TargetValue, *limits.Min)
	case c.Compares() && math.IsNaN(current):
		r.Result, r.Message = v1alpha1.SignalNoData, "The query gives no number for the other version."
	case c.Compares() && target > allowed:
		r.Message = fmt.Sprintf("The value is %s, against %s on the other version, which allows up to %s.",
			r.TargetValue, r.CurrentValue, formatValue(allowed))
	default:
		r.Result = v1alpha1.SignalPass
	}
	return r
}

func formatValue(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

// After returns the result with its count of bad windows. NoData and Unreachable neither add to that count nor end it.
func (r CheckResult) After(previous CheckResult) CheckResult {
	switch r.BadWindows = previous.BadWindows; r.Result {
	case v1alpha1.SignalFail:
		r.BadWindows++
	case v1alpha1.SignalPass:
		r.BadWindows = 0
	default:
	}
	return r
}

// CheckMeasurement is the last result of a check.
type CheckMeasurement struct {
	Check Check
	CheckResult
}

// Failed reports whether the check has had its number of bad windows.
func (m CheckMeasurement) Failed() bool { return m.BadWindows >= m.Check.BadWindows }

// Status returns the result as a status shows it.
func (m CheckMeasurement) Status() v1alpha1.SignalStatus {
	return v1alpha1.SignalStatus{
		Name: string(m.Check.Signal()), Result: m.Result, Message: m.Message, Check: m.CheckStatus.DeepCopy(),
	}
}
