// Command rollcall rolls out Temporal workers on Kubernetes, version by version. The same binary is the
// controller, the command line, and, under the name kubectl-rollcall, a kubectl plugin.
package main

import (
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA roots of its own.
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/rollcall/rollcall/internal/cli"
)

func main() {
	klog.SetLogger(logr.Discard()) // Commands print their own errors. The controller sets its own logger.
	ctx, root := signals.SetupSignalHandler(), cli.NewRoot(controllerCommand())
	os.Exit(cli.Execute(ctx, root, filepath.Base(os.Args[0]), os.Args[1:]))
}
