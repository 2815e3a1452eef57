// Command rollcall rolls out Temporal workers on Kubernetes, version by version.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/rollcall/rollcall/internal/release"
)

func main() {
	root := &cobra.Command{
		Use:           "rollcall",
		Short:         "Roll out Temporal workers on Kubernetes, version by version",
		Version:       release.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(controllerCommand(), migrateCommand())
	if err := root.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "rollcall:", err)
		os.Exit(1)
	}
}
