// Command rollcall rolls out Temporal workers on Kubernetes, version by version. It is the controller,
// and under the name kubectl-rollcall a plugin of kubectl.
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
	klog.SetLogger(logr.Discard()) // A command says itself what went wrong. The controller sets its own.
	os.Exit(cli.Execute(signals.SetupSignalHandler(), cli.NewRoot(controllerCommand()), filepath.Base(os.Args[0]), os.Args[1:]))
}
