package v1alpha1_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

func TestDurationParsesDaysAndGoDurations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days, rest := rapid.IntRange(0, 9999).Draw(t, "days"), time.Duration(rapid.Int64Range(0, 1<<60).Draw(t, "rest"))
		got, err := v1alpha1.Duration(fmt.Sprint(days, "d", rest)).Parse()
		if want := time.Duration(days)*24*time.Hour + rest; err != nil || got != want {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
	})
}

func TestDurationIsNeverNegative(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+ ]?([0-9]{0,8}[dhmsw. ]?){0,4}`).Draw(t, "text")
		if got, _ := v1alpha1.Duration(text).Parse(); got < 0 {
			t.Fatalf("got %s", got)
		}
	})
}
