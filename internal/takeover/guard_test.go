package takeover_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/takeover"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

func TestGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leaders []incumbent.Leader
		err := errors.New("no answer")
		g := &takeover.Guard{FindLeaders: func(context.Context) ([]incumbent.Leader, error) { return leaders, err }}
		expect := func(when string, blocked bool) {
			t.Helper()
			if g.Check(t.Context()); g.Blocks("shop") != blocked ||
				(g.Available(nil).Status == metav1.ConditionFalse) != blocked {
				t.Errorf("%s: blocked is %t, and the status is %+v", when, !blocked, g.Available(nil))
			}
		}
		expect("before the first answer", true)
		err = nil
		expect("without an incumbent", false)
		err = errors.New("no answer")
		expect("during an outage", false)

		leaders, err = []incumbent.Leader{{Pod: client.ObjectKey{Namespace: "temporal-system", Name: "manager"}}}, nil
		expect("while the incumbent runs", true)
		leaders = nil
		expect("while it may be changing its leader", true)
		time.Sleep(time.Minute)
		expect("after it has stopped", false)
	})
}
