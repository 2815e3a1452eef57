package conditions_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/seeded"
	"github.com/rollcall/rollcall/pkg/conditions"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

var (
	set  = conditions.Set{Parts: []string{"A", "B"}, Others: []string{"C"}, ReadyReason: "Fine"}
	noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
)

func anyObserved(t *rapid.T) (observed []metav1.Condition) {
	types := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"A", "B", "C", conditions.Stalled}), rapid.ID)
	for _, conditionType := range types.Draw(t, "types") {
		status := rapid.SampledFrom([]metav1.ConditionStatus{"True", "False", "Unknown"}).Draw(t, "status")
		reason, message := rapid.String().Draw(t, "reason"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "message"))
		observed = append(observed, conditions.New(conditionType, status, reason, message))
	}
	return observed
}

func TestDeriveFollowsTheRulesAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		foreign := metav1.Condition{
			Type: "Theirs", Status: "False", Reason: "Theirs", LastTransitionTime: metav1.NewTime(noon),
		}
		stored := set.Derive([]metav1.Condition{foreign}, anyObserved(t), 1, noon)
		observed := anyObserved(t)
		first := set.Derive(stored, observed, 2, noon.Add(time.Minute))
		if err := set.Check(first, 2); err != nil || !slices.Contains(first, foreign) {
			t.Fatalf("%v in %+v", err, first)
		}
		again := set.Derive(first, observed, 2, noon.Add(time.Hour))
		if diff := cmp.Diff(first, again); diff != "" || len(conditions.Transitions(first, again)) > 0 {
			t.Fatalf("deriving again changed something:\n%s", diff)
		}
	})
}

func TestReadyRepeatsTheFirstCauseAndFalseOutranksUnknown(t *testing.T) {
	for want, observed := range map[string][]metav1.Condition{
		"True Fine":           {conditions.True("A", "X", ""), conditions.True("B", "Y", ""), conditions.False("C", "Z", "")},
		"False Y":             {conditions.Unknown("A", "X", ""), conditions.False("B", "Y", "")},
		"False First":         {conditions.False("B", "First", ""), conditions.False("A", "Second", "")},
		"Unknown NotObserved": {conditions.True("A", "X", "")},
		"False Stuck": {
			conditions.True("A", "X", ""), conditions.True("B", "Y", ""), conditions.True(conditions.Stalled, "Stuck", ""),
		},
		"False SinkNotFound": {conditions.False("A", "Sink not found", "")},
	} {
		ready := meta.FindStatusCondition(set.Derive(nil, observed, 1, noon), conditions.Ready)
		if got := string(ready.Status) + " " + ready.Reason; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCheckReportsEachBrokenRule(t *testing.T) {
	for want, corrupt := range map[string]func(*[]metav1.Condition){
		"Ready must be False": func(all *[]metav1.Condition) {
			meta.FindStatusCondition(*all, conditions.Ready).Status = "True"
		},
		"Reconciling must be": func(all *[]metav1.Condition) { meta.RemoveStatusCondition(all, conditions.Reconciling) },
		"B is missing":        func(all *[]metav1.Condition) { meta.RemoveStatusCondition(all, "B") },
		"generation 0":        func(all *[]metav1.Condition) { (*all)[0].ObservedGeneration = 0 },
		"not sorted":          func(all *[]metav1.Condition) { slices.Reverse(*all) },
		"reason":              func(all *[]metav1.Condition) { (*all)[0].Reason = "two words" },
	} {
		all := set.Derive(nil, []metav1.Condition{conditions.False("A", "X", ""), conditions.True("B", "Y", "")}, 1, noon)
		corrupt(&all)
		if err := set.Check(all, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCleanTextIsOneShortPrintableLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		limit := rapid.IntRange(0, 40).Draw(t, "limit")
		got := conditions.Clean(text, limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) ||
			conditions.Clean(got, limit) != got {
			t.Fatalf("got %q", got)
		}
	})
}
