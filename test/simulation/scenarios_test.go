package simulation

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/pkg/dependency"
	"github.com/rollcall/rollcall/test/model"
)

// Each of these needs an order of events that the real servers cannot be made to keep.

// reason is that of Ready.
func (w *world) reason() string {
	return ptr.Deref(meta.FindStatusCondition(w.object().Status.Conditions, "Ready"), metav1.Condition{}).Reason
}

// scenario plays a script in a few worlds that have come to rest, and check from the shared lists.
func scenario(t *testing.T, script func(*testing.T, *world)) {
	for seed := range uint64(5) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(seed)
			for w.running.Load().shareFrom > 1 {
				w.restart()
			}
			for _, tag := range []string{"v1", "v2", "v2-ordersfail"} {
				w.queuesOf[tag] = w.queuesOf["v0"]
			}
			w.run(2 * time.Minute)
			if script(t, w); w.failed || t.Failed() {
				t.Fatalf("seed %d:\n%s", seed, strings.Join(w.transcript, "\n"))
			}
		})
	}
}

func (w *world) run(length time.Duration) {
	for began := time.Now(); time.Since(began) < length; {
		w.turn(0)
	}
}

func (w *world) ramp(tag string) {
	w.spec.Rollout = v1alpha1.Rollout{Strategy: v1alpha1.StrategyProgressive, Steps: []v1alpha1.Step{{RampPercentage: 50, PauseDuration: "1h"}}, Analysis: &v1alpha1.Analysis{}}
	w.setImage(tag)
	w.run(20 * time.Second)
}

func TestThrottledReadsDoNotKeepARampFromBeingCleared(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.ramp("v1")
		w.temporalFault = func(_ context.Context, method string) error {
			if method == "DescribeTaskQueue" || strings.HasPrefix(method, "Count") || strings.HasPrefix(method, "List") {
				return model.ErrThrottled
			}
			return nil
		}
		w.run(time.Minute)
		ramping := w.routing().Ramping
		w.ask(rollout.Request{Verb: v1alpha1.VerbAbort})
		if w.turn(0); ramping == "" || w.routing().Ramping != "" {
			t.Errorf("%q ramped before the abort, and %q after one pass", ramping, w.routing().Ramping)
		}
	})
}

func TestJobThatOnlyACheckFromTheSharedListsSawFinish(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		job := dependency.Reference{APIVersion: "batch/v1", Kind: "Job", Name: "migrate"}
		told := false
		// The tracker tells once of a Job that its TTL has removed.
		w.dependency = func() dependency.Readiness {
			if told {
				return dependency.Readiness{Reference: job, Status: metav1.ConditionUnknown, Reason: dependency.ReasonDoesNotExist, Message: "It does not exist."}
			}
			told = true
			return dependency.Readiness{Reference: job, Status: metav1.ConditionTrue, Reason: dependency.ReasonReady, Finished: true}
		}
		w.run(10 * time.Second)
		w.restart()
		if w.run(10 * time.Second); w.reason() != "RolloutComplete" {
			t.Errorf("Ready has the reason %s", w.reason())
		}
	})
}

func TestDeletedDeploymentDoesNotWaitForTheBudgetAfterARestart(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		deployment := all[*appsv1.Deployment](w.live)[0]
		w.remove(deployment)
		w.restart()
		client, err := w.running.Load().pool.Client("others", temporal.Endpoint{HostPort: "first.shop:7233"})
		if err != nil {
			t.Fatal(err)
		}
		for others := (temporal.Deployment{Client: client, Namespace: "default", Name: "others"}); others.HasTokens(); {
			others.Describe(w.ctx)
		}
		if w.pass(); get[*appsv1.Deployment](w.live, deployment.Name) == nil {
			t.Error("it waits behind the idle checks of other objects")
		}
	})
}

func TestAnalysisAndRollbackOnAServerBefore130(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.temporal.Before130, w.spec.Sunset.DeleteDelay = true, "1h"
		v0 := w.specified
		w.setImage("v1")
		w.run(time.Minute)
		w.ramp("v2-ordersfail")
		w.pinned = append(w.pinned, w.temporal.Start(w.versionOf(w.specified), "open", name))
		w.traffic()
		if w.run(time.Minute); w.reason() != "AnalysisFailed" {
			t.Errorf("Ready has the reason %s", w.reason())
		}
		w.restart()
		w.setImage("v0")
		if w.run(time.Minute); w.routing().Current != v0 {
			t.Errorf("going back skips no step: %+v", w.routing())
		}
	})
}

func TestVersionsThatNeverHadTrafficStopWhileOthersAreRouted(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setImage("v1")
		w.run(5 * time.Second)
		w.dependencyReady = false
		w.setImage("v2")
		w.run(5 * time.Second)
		superseded := w.specified
		w.setImage("v1")
		w.turn(0)
		for _, deployment := range all[*appsv1.Deployment](w.live) {
			if deployment.Spec.Selector.MatchLabels["temporal.io/build-id"] == superseded && *deployment.Spec.Replicas > 0 {
				t.Errorf("%s still has pods", deployment.Name)
			}
		}
	})
}

func TestRequestActsOnceAlthoughTheCacheThenShowsAnOlderObject(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.ramp("v1")
		w.apply()
		w.turn(0) // The cache has yet to see the status that this writes.
		untilStatus := len(w.news)
		w.ask(rollout.Request{Verb: v1alpha1.VerbPause})
		w.pass()
		w.catchUp(untilStatus)
		w.pass()
		if w.run(10 * time.Second); w.reason() != "Paused" || !w.object().Status.Answers[0].Accepted {
			t.Errorf("Ready has the reason %s, and the answers are %+v", w.reason(), w.object().Status.Answers)
		}
	})
}
