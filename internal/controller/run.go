package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
)

const (
	fieldManager = "rollcall"
	// leaseName is also that of temporal-worker-controller, so that the two never act at once.
	leaseName = "98e39f52.temporal.io"
)

// Options configure the controller.
type Options struct {
	// Settings.Identity may be empty, to derive it from Name and Namespace.
	Settings rollout.Settings
	// Name names this installation, and Namespace is where it runs.
	Name, Namespace string
	// WatchNamespaces is empty for all.
	WatchNamespaces              []string
	LeaderElection               bool
	MetricsAddress, ProbeAddress string
}

// Run runs the controller until the context ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	mgr, err := manager.New(config, manager.Options{
		Scheme:                        newScheme(),
		Cache:                         cacheOptions(options.WatchNamespaces),
		Client:                        client.Options{FieldOwner: fieldManager},
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.ProbeAddress,
		LeaderElection:                options.LeaderElection,
		LeaderElectionID:              leaseName,
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return fmt.Errorf("connect to Kubernetes: %w", err)
	}
	if err := assemble(ctx, mgr, options); meta.IsNoMatchError(err) {
		return fmt.Errorf("the CRDs are not installed; run \"kubectl apply --server-side -f config/crd\": %w", err)
	} else if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func assemble(ctx context.Context, mgr manager.Manager, options Options) error {
	kubernetes := cluster{cached: mgr.GetClient(), live: mgr.GetAPIReader()}
	if options.Settings.Identity == "" {
		var own corev1.Namespace
		if err := kubernetes.live.Get(ctx, client.ObjectKey{Name: options.Namespace}, &own); err != nil {
			return fmt.Errorf("read the UID of our own namespace, which is part of the manager identity (set POD_NAMESPACE, or pass --manager-identity): %w", err)
		}
		// The UID keeps two clusters that share a Temporal server from taking each other for one.
		options.Settings.Identity = options.Name + "/" + string(own.UID)
	}
	mgr.GetLogger().Info("Configured", "managerIdentity", options.Settings.Identity, "watchNamespaces", options.WatchNamespaces)
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}

	shared := &connections{cluster: kubernetes, pool: temporal.NewPool(ctrlmetrics.Registry)}
	workers := &reconciler{cluster: kubernetes, settings: options.Settings, connections: shared, metrics: newMetrics(mgr.GetCache(), mgr.Elected())}
	return errors.Join(
		ctrlmetrics.Registry.Register(workers.metrics),
		workers.watch(mgr),
		(&connectionReconciler{connections: shared}).watch(mgr),
		mgr.AddHealthzCheck("alive", healthz.Ping),
		mgr.AddReadyzCheck("caches", func(request *http.Request) error {
			if !mgr.GetCache().WaitForCacheSync(request.Context()) {
				return errors.New("the caches have not synced")
			}
			return nil
		}),
	)
}
