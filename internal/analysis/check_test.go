package analysis

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestJudgeValues(t *testing.T) {
	type limits = v1alpha1.PrometheusCheck
	none, percent := math.NaN(), limits{MaxIncreasePercentage: new(50.0)}
	for _, c := range []struct {
		limits          limits
		target, current float64
		want            v1alpha1.SignalResult
	}{
		{percent, 3, 2, "Pass"}, {percent, 3.1, 2, "Fail"}, {percent, 0, 0, "Pass"}, {percent, -1, -2, "Pass"},
		{percent, none, 2, "NoData"}, {percent, 9, none, "NoData"},
		{limits{MaxIncreasePercentage: new(50.0), MaxIncrease: new(1.0)}, 4, 2, "Pass"},
		{limits{Max: new(5.0)}, 5, none, "Pass"}, {limits{Max: new(5.0)}, 6, 7, "Fail"},
		{limits{Min: new(0.9)}, 0.8, none, "Fail"}, {limits{Min: new(0.9)}, none, none, "NoData"},
		{limits{Preset: v1alpha1.PresetActivityErrors}, 0.04, 0, "Pass"},
		{limits{Preset: v1alpha1.PresetActivityErrors}, 0.16, 0.1, "Fail"},
		{limits{Preset: v1alpha1.PresetActivityLatency}, 2.1, 1, "Fail"},
		{limits{Preset: v1alpha1.PresetActivityLatency, Max: new(3.0)}, 2.1, 1, "Pass"},
	} {
		check, err := ParseCheck(v1alpha1.Check{Prometheus: &c.limits})
		if got := check.JudgeValues(c.target, c.current); got.Result != c.want || err != nil {
			t.Errorf("%g against %g: got %+v and %v, want %s", c.target, c.current, got, err, c.want)
		}
	}
}

func TestOnlyResultsOfFailCanWithdraw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := CheckMeasurement{Check: Check{
			BadWindows: rapid.Int32Range(1, 4).Draw(t, "badWindows"),
			OnFailure:  rapid.SampledFrom([]v1alpha1.CheckFailurePolicy{"Withdraw", "Hold", "Report"}).Draw(t, "onFailure"),
		}}
		var seen string
		anyResult := rapid.SampledFrom([]v1alpha1.SignalResult{"Pass", "Fail", "NoData", "Unreachable"})
		for _, result := range rapid.SliceOf(anyResult).Draw(t, "results") {
			m.CheckResult, seen = CheckResult{Result: result}.After(m.CheckResult), seen+string(result)
			fails := strings.Count(seen[max(0, strings.LastIndex(seen, "Pass")):], "Fail")
			want := fails >= int(m.Check.BadWindows) && m.Check.OnFailure == "Withdraw"
			if got := (Policy{}).Judge(Measurement{Check: &m}) == FailedCheck; got != want {
				t.Fatalf("after %s: withdraws is %t", seen, got)
			}
		}
	})
}

func TestNoNameCanChangeAQuery(t *testing.T) {
	oneSelector := regexp.MustCompile(`^up\{build="[^"\\\n]*",pod=~"[^"\\\n]*"\}\[90s\]$`)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune("ab.-_\"'`\\{}|\n é")), 1, 4, -1)
		subject := Subject{Build: workload.BuildID(name.Draw(t, "build")), Deployments: []string{name.Draw(t, "deployment")}}
		query, err := ResolveQuery(`up{build="{{buildID}}",pod=~"{{ pods }}"}[{{window}}]`, subject, 90*time.Second)
		if err == nil && (!oneSelector.MatchString(query) || strings.ContainsAny(query, "'`")) {
			t.Fatal(query)
		}
	})
}

func TestPodPatternMatchesOnlyTheVersionsPods(t *testing.T) {
	pattern := regexp.MustCompile("^" + Subject{Deployments: []string{"orders-v1.2", "orders-gpu-v1"}}.PodPattern() + "$")
	for pod, want := range map[string]bool{
		"orders-v1.2-7d9f8b6c5d-x2x4z": true, "orders-gpu-v1-7d9f8x2x4z": true,
		"orders-v1x2-7d9f8b6c5d-x2x4z": false, "orders-v1.2-rc-7d9f8b6c5d-x2x4z": false,
	} {
		if pattern.MatchString(pod) != want {
			t.Errorf("%s: want %t", pod, want)
		}
	}
}

func TestMistakesInACheckAreNamed(t *testing.T) {
	for want, check := range map[string]v1alpha1.Check{
		"window: must be":                          {Window: "1s"},
		"prometheus.query: {{pod}} is not a token": {Prometheus: &v1alpha1.PrometheusCheck{Query: "up{pod=~'{{pod}}'}"}},
		"prometheus.min: must not be above max":    {Prometheus: &v1alpha1.PrometheusCheck{Min: new(2.0), Max: new(1.0)}},
	} {
		if _, err := ParseCheck(check); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
