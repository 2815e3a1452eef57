package autoscaling

import "testing"

// seeds is how many seeds, from zero, the tuning uses. The benchmark uses others.
const seeds = 20

func overSeeds(arm Arm, loads ...Load) (total Result) {
	for _, load := range loads {
		for seed := range uint64(seeds) {
			total.Add(simulate(arm, load.Tasks(seed)))
		}
	}
	return total
}

func TestRollcallCostsLessThanKEDAAndWaitsNoLonger(t *testing.T) {
	for _, load := range Loads {
		ours := overSeeds(Rollcall, load)
		for _, arm := range Arms {
			r := overSeeds(arm, load)
			t.Logf("%-8s %-13s %5.0f pod-seconds, p95 %3.0f s, %d interrupted",
				load.Name, arm.Name, r.PodSeconds/seeds, r.P95(), r.InterruptedShort+r.InterruptedLong)
			if r.Beats(ours) || r.InterruptedLong < ours.InterruptedLong {
				t.Errorf("%s does better under the load %s", arm.Name, load.Name)
			}
		}
	}
	ours, keda := overSeeds(Rollcall, Loads...), overSeeds(KEDADefault, Loads...)
	t.Logf("%.0f%% of KEDA's pod-seconds, p95 %.0f s against %.0f s", 100*ours.PodSeconds/keda.PodSeconds, ours.P95(),
		keda.P95())
	if ours.PodSeconds > 0.7*keda.PodSeconds || ours.P95() > keda.P95() || ours.InterruptedShort > 0 {
		t.Error("want at most 70% of the pod-seconds, no longer wait, and no interrupted short task")
	}
}

// The best target is the one with the lowest product of cost and wait.
func TestKEDAsBestTarget(t *testing.T) {
	score := func(target float64) float64 {
		r := overSeeds(Arm{Metric: Backlog, Target: target}, Loads...)
		t.Logf("target %2.0f: %5.0f pod-seconds, p95 %3.0f s", target, r.PodSeconds/seeds, r.P95())
		return r.PodSeconds * r.P95()
	}
	best := score(KEDABest.Target)
	for _, target := range []float64{1, 2, 5, 10, 50, 100} {
		if score(target) < best {
			t.Errorf("the target %g is better than %g", target, KEDABest.Target)
		}
	}
}
