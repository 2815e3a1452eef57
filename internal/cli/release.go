package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// expectedRelease restricts a command to one release: the release that --build names, or else the release that
// the spec described when the command started. Without this check, the command could report on or steer a
// release that somebody else applied in the meantime.
type expectedRelease struct {
	build string
	first *state.Spec
	// firstTarget is set for a spec with Versioned ConfigMaps, whose release can change within one generation.
	firstTarget string
}

func releaseFlag(command *cobra.Command) *expectedRelease {
	release := &expectedRelease{}
	command.Flags().StringVar(&release.build, "build", "", "fail unless this build ID is the target")
	return release
}

// check returns an error if the object no longer describes the expected release. Call it with each observed
// state of the object, in order. settled says whether the status has the target of the present spec and ConfigMaps.
func (r *expectedRelease) check(w explain.Worker, settled bool) error {
	spec := state.ParseSpec(w.WorkerDeployment)
	if r.first == nil {
		r.first = &spec
	}
	target := w.Target().BuildID
	hasTarget := settled && target != "" && len(w.Holds(v1alpha1.HoldConfigurationMissing)) == 0
	switch {
	case r.build != "" && hasTarget && target != r.build:
		return Failed(fmt.Errorf("the target of %s is %s, and not %s", w.Name, target, r.build))
	case r.build != "":
	case !r.first.SameRelease(spec):
		return Failed(fmt.Errorf("the release was superseded: generation %d of %s describes another one",
			w.Generation, w.Name))
	case hasTarget && r.firstTarget != "" && target != r.firstTarget:
		return Failed(fmt.Errorf("the release was superseded: the target of %s is now %s", w.Name, target))
	case hasTarget && len(spec.Versioned) > 0:
		r.firstTarget = target
	}
	return nil
}
