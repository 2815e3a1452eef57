package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/rollout/traffic"
)

// Case is one row of a table: a situation, and the decision that it must lead to.
type Case struct {
	Name    string
	Arrange func(Scene)
	// Does lists the actions in order, separated by "; ".
	Does string
	// Holds are the types of hold, and Says is in the message of one or of a problem.
	Holds []v1alpha1.HoldType
	Says  string
	// RequeueIn, if set, is the time until the next reconcile.
	RequeueIn time.Duration
}

func Held(types ...v1alpha1.HoldType) []v1alpha1.HoldType { return types }

func ActionsOf(decided plan.Plan) string {
	var all []string
	for _, action := range decided.Actions {
		all = append(all, action.String())
	}
	return strings.Join(all, "; ")
}

func Run(t *testing.T, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			s := NewScene()
			c.Arrange(s)
			decided := rollout.Decide(s.Snapshot)
			if got := ActionsOf(decided); got != c.Does {
				t.Errorf("does %q, want %q", got, c.Does)
			}
			var types []v1alpha1.HoldType
			for _, hold := range decided.Holds {
				types = append(types, hold.Type)
			}
			if !slices.Equal(types, c.Holds) {
				t.Errorf("holds %v, want the types %v", decided.Holds, c.Holds)
			}
			if said := Says(s, decided); !strings.Contains(said, c.Says) || (c.Says == "" && len(decided.Problems) > 0) {
				t.Errorf("says %s, want %q", said, c.Says)
			}
			if got := decided.RequeueAt.Sub(Now); c.RequeueIn != 0 && got != c.RequeueIn {
				t.Errorf("requeues in %s, want %s", got, c.RequeueIn)
			}
		})
	}
}

// Succeed answers each action as the servers would.
func Succeed(actions []plan.Action) (outcomes []plan.Outcome) {
	for _, action := range actions {
		o := plan.Outcome{Action: action, At: Now, RunID: "new"}
		switch a := action.(type) {
		case plan.CreateDeployment:
			o.Deployment = a.Deployment
		case plan.UpdateDeployment:
			o.Deployment = a.To
		case plan.ScaleDeployment:
			o.Deployment = a.Deployment.DeepCopy()
			o.Deployment.Spec.Replicas = &a.Replicas
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// Save stores the records that a reconcile would.
func (s Scene) Save() {
	for _, action := range rollout.Decide(s.Snapshot).FinalActions {
		if save, ok := action.(plan.SaveRevision); ok {
			s.V(save.Build).Record = save.Record
		}
	}
}

func (s Scene) ReportStatus(stored v1alpha1.WorkerDeploymentStatus) v1alpha1.WorkerDeploymentStatus {
	return report.Status(stored, report.Input{Snapshot: s.Snapshot, Plan: rollout.Decide(s.Snapshot)})
}

// Says returns all that a plan's holds and problems tell a person.
func Says(s Scene, decided plan.Plan) string {
	return fmt.Sprint(traffic.DescribeHolds(s.Snapshot, decided.Holds, ""), decided.Problems)
}
