package steering_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

func TestVerbsIsComplete(t *testing.T) {
	declared := Constants(t, "../../../api/v1alpha1/steering.go", "Verb")
	if len(steering.Verbs) != len(declared) {
		t.Errorf("Verbs has %d rows, and the API has %d verbs", len(steering.Verbs), len(declared))
	}
	reasons := map[v1alpha1.Reason]bool{"": true}
	for _, name := range declared {
		RequireInManual(t, "../../../docs/steering.md", "rollcall "+name)
		verb := steering.VerbNamed(v1alpha1.Verb(name))
		if verb.Name == "" || verb.Short == "" || verb.Long == "" || reasons[verb.Reason] {
			t.Fatalf("the verb %s needs a row in Verbs, with help and a Reason of its own", name)
		}
		reasons[verb.Reason] = true

		s := NewScene()
		s.Asks(verb.Name, "v2")
		if d, found := steering.Decide(s.Snapshot); !found || d.Record.Answers[0].Message == "" {
			t.Errorf("the verb %s gives no answer", name)
		}
	}
}

func TestOnlyVerbsThatAddNoTrafficWorkWhileTheSpecIsInvalid(t *testing.T) {
	for _, verb := range steering.Verbs {
		s := NewScene()
		s.Steps(25, 50)
		s.V("v2").Ramps(25, time.Hour)
		s.BreakSpec()
		s.Asks(verb.Name, "v2")
		d, _ := steering.Decide(s.Snapshot)
		if answer := d.Record.Answers[0]; answer.Accepted &&
			(!verb.AllowedWhileInvalid || d.Record.Steering.Promotion != nil) {
			t.Errorf("%s is accepted: %s", verb.Name, answer.Message)
		}
	}
}

func TestRequestIsParsedAsItWasWritten(t *testing.T) {
	word := rapid.StringMatching(`[a-z0-9.:-]{1,20}`)
	rapid.Check(t, func(t *rapid.T) {
		verb := rapid.SampledFrom(steering.Verbs).Draw(t, "verb")
		want := steering.Request{Verb: verb.Name, Build: state.BuildID(word.Draw(t, "build")), At: word.Draw(t, "at")}
		if want.Full = verb.TakesFull && rapid.Bool().Draw(t, "full"); verb.TakesTo {
			want.To = state.BuildID(word.Draw(t, "to"))
		}
		got := steering.ParseRequests(map[string]string{verb.Name.Annotation(): " " + want.Value() + "\n"})[0]
		if got.Verb != want.Verb || got.Build != want.Build || got.Full != want.Full || got.To != want.To ||
			got.At != want.At {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// A verb that the policy does not list would have names that look verified, and are not.
func TestAdmissionPolicyVerifiesEveryVerb(t *testing.T) {
	policy, err := os.ReadFile("../../../config/policy/requester.yaml")
	for _, verb := range steering.Verbs {
		if !strings.Contains(string(policy), "'"+string(verb.Name)+"'") {
			t.Errorf("the policy does not list %s (%v)", verb.Name, err)
		}
	}
}
