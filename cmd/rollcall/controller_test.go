package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/operator"
	"github.com/rollcall/rollcall/internal/state"
)

func TestSettingsWorkAsPeopleTypeThemOrAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ namespaces, limit, want string }{
		{"", "", "[] 75 <nil>"},
		{"team-a, team-b,\n", " 40\n", "[team-a team-b] 40 <nil>"},
		{"team-a;team-b", "", `--watch-namespaces: "team-a;team-b" is not`},
		{"", "many", versionLimitVariable + ` is "many"`},
		{"", "0", "above 0"},
	} {
		t.Setenv(versionLimitVariable, c.limit)
		options := operator.Options{Budget: 1, Settings: state.Settings{PollerFreshness: defaultPollerFreshness}}
		err := complete(&options, c.namespaces)
		if got := fmt.Sprint(options.WatchNamespaces, options.Settings.VersionLimit, err); !strings.Contains(got, c.want) {
			t.Errorf("%q and %q: got %s, want %s", c.namespaces, c.limit, got, c.want)
		}
	}
}
