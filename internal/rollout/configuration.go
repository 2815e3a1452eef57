package rollout

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// watchConfiguration reports what the next pod of a version would fail on. Running pods do not notice that
// a ConfigMap was pruned, and a stopped version may be needed for a rollback. A version that has never run
// is left to the hold for its pods.
func (d *decision) watchConfiguration(v *Version) {
	var names []string
	for _, g := range v.Groups {
		for _, source := range g.Missing {
			names = append(names, source.String())
		}
	}
	if len(names) == 0 || !v.Record.Registered {
		return
	}
	slices.Sort(names)
	names = slices.Compact(names)
	d.problem(v1alpha1.ReasonConfigurationMissing, v.Build, "Version %s cannot start a new pod, because something that it needs does not exist: %s. Create that again, and keep it for as long as the version is listed.",
		v.Build, strings.Join(names[:min(len(names), 5)], ", "))
}
