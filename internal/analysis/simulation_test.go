package analysis

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// poisson is exact for small means, and normal for large ones.
func poisson(r *rand.Rand, mean float64) (n int64) {
	if mean > 200 {
		return int64(math.Round(mean + math.Sqrt(mean)*r.NormFloat64()))
	}
	for sum := r.ExpFloat64(); sum < mean; sum += r.ExpFloat64() {
		n++
	}
	return n
}

func arrive(r *rand.Rand, c *Counts, mean, failureRate float64) (bad int64) {
	bad = poisson(r, mean*failureRate)
	c.Started += bad + poisson(r, mean*(1-failureRate))
	return bad
}

// goodReleaseIsWithdrawn runs three steps of five minutes, with a measurement every three seconds. A workflow's failure
// shows some time after its start. In half of the runs, an outage fails both versions for a while.
func goodReleaseIsWithdrawn(r *rand.Rand, p Policy, base, rise, perSecond float64) bool {
	const looks, interval = 100, 3
	lag, outage := r.IntN(10), r.IntN(6*looks)
	for i, share := range []float64{0.05, 0.25, 0.5} {
		step, late := Comparison{Share: share}, make([][2]int64, lag)
		for look := range looks {
			failing := base
			if since := i*looks + look - outage; since >= 0 && since < 20 {
				failing = 0.9
			}
			late = append(late, [2]int64{
				arrive(r, &step.Target, perSecond*interval*share, failing+rise),
				arrive(r, &step.Current, perSecond*interval*(1-share), failing),
			})
			step.Target.Bad, step.Current.Bad = step.Target.Bad+late[look][0], step.Current.Bad+late[look][1]
			if p.judge(step) != Nothing {
				return true
			}
		}
	}
	return false
}

func TestAtMostOneInAHundredGoodReleasesIsWithdrawn(t *testing.T) {
	const runs = 300
	for name, c := range map[string]struct {
		spec v1alpha1.Analysis
		rise float64
	}{
		"the defaults": {},
		"no tolerance or least sample": {
			spec: v1alpha1.Analysis{ToleratedIncreasePercentage: new(0.0), MinSample: new(int32(1))},
		},
		"a rise of just the tolerance": {rise: 0.02},
	} {
		r, total, worst := rand.New(rand.NewPCG(1, 2)), 0, 0
		for _, base := range []float64{0, 0.001, 0.01, 0.05, 0.1, 0.2} {
			for _, perSecond := range []float64{0.1, 1, 10, 100, 1000} {
				withdrawn := 0
				for range runs {
					if goodReleaseIsWithdrawn(r, policy(3, c.spec), base, c.rise, perSecond) {
						withdrawn++
					}
				}
				if total, worst = total+withdrawn, max(worst, withdrawn); withdrawn > runs/100 {
					t.Errorf("%s, a base rate of %g and %g a second: %d of %d withdrawn", name, base, perSecond, withdrawn, runs)
				}
			}
		}
		t.Logf("%s: %d of %d withdrawn; in the worst setting %d of %d", name, total, 30*runs, worst, runs)
	}
}

// The tables on the analysis in docs/performance.md are this test's output.
func TestWorkflowsThatItTakesToCatchARise(t *testing.T) {
	const runs, limit = 101, 50000
	r, p := rand.New(rand.NewPCG(3, 4)), policy(3, v1alpha1.Analysis{})
	for _, base := range []float64{0, 0.01, 0.05, 0.2} {
		row := fmt.Sprintf("| %g%% |", 100*base)
		for _, rise := range []float64{0.05, 0.1, 0.25, 0.5, 1} {
			needed := make([]int64, runs)
			for i := range needed {
				step := Comparison{Share: 0.25}
				for p.judge(step) == Nothing && step.Target.Started < limit {
					batch := 1 + float64(step.Target.Started)/50
					step.Target.Bad += arrive(r, &step.Target, batch, min(base+rise, 1))
					step.Current.Bad += arrive(r, &step.Current, 3*batch, base)
				}
				needed[i] = step.Target.Started
			}
			if slices.Sort(needed); needed[runs-1] >= limit {
				t.Errorf("a rise of %g from %g was missed", rise, base)
			}
			row += fmt.Sprintf(" %d (%d) |", needed[runs/2], needed[runs*9/10])
		}
		t.Log(row)
	}
}
