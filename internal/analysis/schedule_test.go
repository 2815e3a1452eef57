package analysis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/analysis"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func TestNextDue(t *testing.T) {
	for _, c := range []struct{ last, end, want time.Duration }{
		{last: 0, end: time.Hour, want: 3 * time.Second},
		{last: 2 * time.Minute, end: time.Hour, want: 126 * time.Second},
		{last: 10 * time.Minute, end: time.Hour, want: 620 * time.Second},
		{last: 29 * time.Second, end: 30 * time.Second, want: 30 * time.Second},
		{last: 31 * time.Second, end: 30 * time.Second, want: 34 * time.Second},
	} {
		if got := analysis.NextDue(noon.Add(c.last), noon, noon.Add(c.end)).Sub(noon); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWindowsToMeasure(t *testing.T) {
	step := func(share analysis.Percent, measured time.Duration, open bool) analysis.Past {
		return analysis.Past{Window: analysis.Window{Share: share, Until: noon}, At: noon.Add(measured), Open: open}
	}
	running := analysis.Past{Window: analysis.Window{Share: 50}, At: noon}
	for name, c := range map[string]struct {
		earlier []analysis.Past
		stepDue bool
		want    string
	}{
		"nothing is due": {[]analysis.Past{step(5, time.Minute, true)}, false, "[]"},
		"a step that was never measured": {
			[]analysis.Past{{Window: analysis.Window{Share: 5, Until: noon}}}, false, "[5]",
		},
		"an earlier step that is final":     {[]analysis.Past{step(5, time.Minute, false)}, true, "[50]"},
		"one that was measured as it ended": {[]analysis.Past{step(5, time.Second, false)}, true, "[50 5]"},
		"only the oldest of two open steps": {
			[]analysis.Past{step(5, time.Hour, true), step(9, time.Minute, true)}, true, "[50 9]",
		},
	} {
		var shares []analysis.Percent
		for _, window := range analysis.WindowsToMeasure(append(c.earlier, running), c.stepDue) {
			shares = append(shares, window.Share)
		}
		if got := fmt.Sprint(shares); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
