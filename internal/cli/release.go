package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// expectedRelease restricts a command to one release: the release that --build names, or else the release that
// the spec described when the command started. Without this check, the command could report on or steer a
// release that somebody else applied in the meantime.
type expectedRelease struct {
	build string
	first *state.Spec
}

func releaseFlag(command *cobra.Command) *expectedRelease {
	release := &expectedRelease{}
	command.Flags().StringVar(&release.build, "build", "", "fail unless this build ID is the target")
	return release
}

// check returns an error if the object no longer describes the expected release. Call it with each observed
// state of the object, in order.
func (r *expectedRelease) check(w explain.Worker) error {
	spec := state.ParseSpec(w.WorkerDeployment)
	if r.first == nil {
		r.first = &spec
	}
	switch target := w.Target().BuildID; {
	case r.build != "" && w.Status.ObservedGeneration == w.Generation && target != r.build && target != "":
		return Failed(fmt.Errorf("the target of %s is %s, and not %s", w.Name, target, r.build))
	case r.build == "" && !r.first.SameRelease(spec):
		return Failed(fmt.Errorf("the release was superseded: generation %d of %s describes another one",
			w.Generation, w.Name))
	}
	return nil
}
