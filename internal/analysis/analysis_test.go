package analysis

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 2000) }

func policy(steps int, spec v1alpha1.Analysis) Policy {
	p := NewPolicy(v1alpha1.Rollout{
		Strategy: v1alpha1.StrategyProgressive, Steps: make([]v1alpha1.Step, steps), Analysis: &spec,
	})
	p.Signals = 4 // A Go worker with the default settings has so many.
	return *p
}

func of(bad, started int64) Counts { return Counts{Started: started, Bad: bad} }

func (p Policy) judge(step Comparison) Finding { return p.Judge(Measurement{Counts: step}) }

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		spec v1alpha1.Analysis
		step Comparison
		want Finding
	}{
		"all fail":                            {step: Comparison{0.25, of(10, 10), of(0, 30)}, want: WorseThanCurrent},
		"all fail, below the least sample":    {step: Comparison{0.25, of(9, 9), of(0, 30)}},
		"two of ten may be chance":            {step: Comparison{0.25, of(2, 10), of(0, 30)}},
		"an outage fails both":                {step: Comparison{0.25, of(250, 250), of(750, 750)}},
		"a certain rise within the tolerance": {step: Comparison{0.5, of(25000, 1e6), of(10000, 1e6)}},
		"the same, with none tolerated": {
			v1alpha1.Analysis{ToleratedIncreasePercentage: new(0.0)}, Comparison{0.5, of(25000, 1e6), of(10000, 1e6)},
			WorseThanCurrent,
		},
		"old workflows continue on current": {step: Comparison{0.25, of(50, 250), of(150, 100000)}},
		"nothing to compare with":           {step: Comparison{0.25, of(100, 100), of(0, 0)}},
		"both are above the ceiling": {
			v1alpha1.Analysis{MaxFailurePercentage: new(10.0)}, Comparison{0.25, of(50, 100), of(150, 300)}, AboveCeiling,
		},
		"a little above the ceiling by chance": {
			v1alpha1.Analysis{MaxFailurePercentage: new(10.0)}, Comparison{0.25, of(13, 100), of(30, 300)}, Nothing,
		},
		"a ceiling of zero": {
			v1alpha1.Analysis{MaxFailurePercentage: new(0.0)}, Comparison{0.25, of(1, 100), of(3, 300)}, AboveCeiling,
		},
	} {
		if got := policy(1, c.spec).judge(c.step); got != c.want {
			t.Errorf("%s: got finding %d, want %d", name, got, c.want)
		}
	}
	if got := evidenceOfIncrease(of(5, 5), of(0, 15), 0); math.Abs(got-7.9) > 0.05 {
		t.Errorf("the worked example gives %g", got)
	}
}

func TestMethods(t *testing.T) {
	p := policy(1, v1alpha1.Analysis{MaxFailurePercentage: new(10.0)})
	for name, c := range map[string]struct {
		method Method
		step   Comparison
		want   Finding
	}{
		"only failures have a ceiling":         {CompareRates, Comparison{0.25, of(50, 100), of(150, 300)}, Nothing},
		"a sample is not limited by the ramp":  {CompareSamples, Comparison{0.9, of(12, 12), of(0, 12)}, WorseThanCurrent},
		"the past is not limited by the ramp":  {CompareRates, Comparison{1, of(12, 12), of(0, 500)}, WorseThanCurrent},
		"attempts need three times the sample": {CompareAttempts, Comparison{0.25, of(29, 29), of(0, 90)}, Nothing},
		"all attempts fail": {
			CompareAttempts, Comparison{0.25, of(36, 36), of(0, 110)}, WorseThanCurrent,
		},
		"a quarter of very many attempts fail":  {CompareAttempts, Comparison{0.25, of(25e3, 1e5), of(0, 3e5)}, Nothing},
		"five stuck, and all on the target":     {CompareWithShare, Comparison{0.25, of(5, 5), of(0, 35)}, WorseThanCurrent},
		"the same is likely at a large share":   {CompareWithShare, Comparison{0.9, of(20, 20), of(0, 2000)}, Nothing},
		"the target has its share of the stuck": {CompareWithShare, Comparison{0.25, of(25, 25), of(75, 5000)}, Nothing},
		"few stuck among very many that moved":  {CompareWithShare, Comparison{0.25, of(15, 1000), of(0, 200)}, Nothing},
	} {
		m := Measurement{Counts: c.step, Method: c.method}
		if got := p.Judge(m); got != c.want {
			t.Errorf("%s: got finding %d, want %d", name, got, c.want)
		}
		if m.Excused = true; p.Judge(m) != Nothing {
			t.Errorf("%s: an excused measurement has a finding", name)
		}
	}
	if got := evidenceOfExcess(of(5, 5), 0.25); math.Abs(got-6.5) > 0.05 {
		t.Errorf("the worked example gives %g", got)
	}
}

// An e-value has a mean of at most 1 for a good release. That is what limits the false alarms.
func TestEvidenceOfExcessIsAnEValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stuck, share := rapid.Int64Range(1, 60).Draw(t, "stuck"), float64(rapid.IntRange(1, 99).Draw(t, "share"))/100
		mean, ways := 0.0, 1.0
		for onTarget := range stuck + 1 {
			hits := of(onTarget, stuck)
			mean += ways * math.Exp(logLikelihood(hits, share)+evidenceOfExcess(hits, share))
			ways *= float64(stuck-onTarget) / float64(onTarget+1)
		}
		if mean > 1+1e-9 {
			t.Fatalf("the mean is %g", mean)
		}
	})
}

func TestOneMoreBadWorkflowNeverAcquitsAndNoBetterVersionIsCondemned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(side string) Counts {
			started := rapid.Int64Range(1, 1e7).Draw(t, side)
			return of(rapid.Int64Range(0, started-1).Draw(t, side+" bad"), started)
		}
		p := policy(rapid.IntRange(1, 20).Draw(t, "steps"), v1alpha1.Analysis{
			ToleratedIncreasePercentage: new(rapid.Float64Range(0, 100).Draw(t, "tolerance")),
		})
		step := Comparison{float64(rapid.IntRange(1, 99).Draw(t, "share")) / 100, draw("target"), draw("current")}
		if p.judge(step) == Nothing {
			return
		}
		if rate(step.Target) <= rate(step.Current)+p.Tolerance {
			t.Fatal("a version within the tolerance is condemned")
		}
		if step.Target.Bad++; p.judge(step) == Nothing {
			t.Fatal("one more bad workflow acquits")
		}
	})
}

func TestSampleOfStuckWorkflows(t *testing.T) {
	p, healthy := policy(1, v1alpha1.Analysis{}), Comparison{0.25, of(0, 0), of(0, 7500)}
	if got := healthy.Add(Sample{Size: 12, Target: 11}).Target; got != of(11, 11) {
		t.Errorf("a sample of all gives %+v", got)
	}
	if p.judge(healthy.Add(Sample{Size: 16, Rest: 2484, Target: 16})) != WorseThanCurrent {
		t.Error("a busy version that panics on every first task is not condemned")
	}
	if p.judge(Comparison{0.25, of(0, 2000),
		of(0, 6000)}.Add(Sample{Size: 16, Rest: 1984, Target: 9, Current: 7})) != Nothing {
		t.Error("an unlucky sample of two versions that panic alike condemns one")
	}
}
