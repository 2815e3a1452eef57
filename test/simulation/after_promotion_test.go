package simulation

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout/steering"
)

const afterPromotion = 2 * time.Minute

func analysisAfterPromotion(onFailure v1alpha1.FailurePolicy) *v1alpha1.Analysis {
	return &v1alpha1.Analysis{
		AfterPromotion: v1alpha1.Duration(afterPromotion.String()), OnFailureAfterPromotion: onFailure,
	}
}

// promotion is the controller's last promotion of a new version under analysis.afterPromotion.
type promotion struct {
	build, replaced string
	at              time.Time
	uid             types.UID
	generation      int64
}

func (w *world) analysesAfterPromotion() bool {
	return w.spec.Rollout.Analysis != nil && w.spec.Rollout.Analysis.AfterPromotion != ""
}

// notePromotion must be called before becameCurrent.
func (w *world) notePromotion(build, replaced string) {
	w.promotion = promotion{}
	if object := w.object(); w.analysesAfterPromotion() && build == w.specBuild && replaced != "" &&
		!w.wasCurrent[build] && !w.namedByRollback(build) {
		w.promotion = promotion{build, replaced, time.Now(), object.UID, object.Generation}
	}
}

// verifying reports whether the last promotion must still be analysed: its time has not passed, and nobody has ended
// it.
func (w *world) verifying() bool {
	p, object := w.promotion, w.object()
	return object != nil && object.UID == p.uid && object.Generation == p.generation &&
		time.Since(p.at) < afterPromotion && w.routing().Current == p.build &&
		w.asked(v1alpha1.VerbPromote, p.build)+w.asked(v1alpha1.VerbRollback, p.build) == 0
}

func (w *world) promoteABadVersion(onFailure v1alpha1.FailurePolicy) (previous string) {
	w.spec.Rollout = v1alpha1.Rollout{Strategy: v1alpha1.StrategyAllAtOnce, Analysis: analysisAfterPromotion(onFailure)}
	previous = w.specBuild
	w.traffic()
	w.setImage("v2-ordersfail")
	w.run(20 * time.Second)
	w.restart()
	w.traffic()
	w.run(30 * time.Second)
	return previous
}

func TestBadVersionIsRolledBackAfterItsPromotion(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		previous := w.promoteABadVersion(v1alpha1.FailureRollBack)
		if w.run(5 * time.Minute); w.reason() != "AnalysisFailed" || w.routing().Current != previous {
			t.Errorf("Ready has the reason %s, and the routing is %+v", w.reason(), w.routing())
		}
		history := w.object().Status.History
		if !history[0].Rollback || history[0].Outcome != v1alpha1.RolloutCompleted ||
			history[1].Outcome != v1alpha1.RolloutWithdrawn {
			t.Errorf("the history is %+v", history)
		}
	})
}

func TestReportedFailureStaysUntilAPersonAcceptsTheVersion(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.promoteABadVersion(v1alpha1.FailureReport)
		expect := func(reason string, problems int) {
			t.Helper()
			if got := w.object().Status.Problems; w.reason() != reason || len(got) != problems {
				t.Errorf("Ready has the reason %s, want %s. The problems are %+v", w.reason(), reason, got)
			}
		}
		expect("Verifying", 1)
		w.restart()
		w.run(5 * time.Minute)
		expect("RolloutComplete", 1)
		w.ask(steering.Request{Verb: v1alpha1.VerbPromote})
		w.run(10 * time.Second)
		expect("RolloutComplete", 0)
	})
}
