package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/internal/release"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/temporal"
	"github.com/rollcall/rollcall/pkg/dependency"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

const fieldManager = "rollcall"

// Options configure the controller.
type Options struct {
	// Settings.Identity may be empty, to derive it from Name and Namespace.
	Settings rollout.Settings
	Budget   temporal.Budget
	// Name names this installation. Namespace and Pod are where it runs; there need be no such pod.
	Name, Namespace, Pod string
	// ClusterOperator, if set, names an OpenShift ClusterOperator that mirrors our own status.
	ClusterOperator string
	// WatchNamespaces is empty for all.
	WatchNamespaces []string
	// AllowedKinds are those that a template may copy. ShortMetricLabels drops "temporal_" in copies.
	AllowedKinds                 []string
	ShortMetricLabels            bool
	LeaderElection               bool
	MetricsAddress, ProbeAddress string
}

// Run runs the controller until the context ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	own := &health{
		pod: client.ObjectKey{Namespace: options.Namespace, Name: options.Pod}, pool: temporal.NewPool(temporal.Dial, options.Budget, ctrlmetrics.Registry),
		rivals: &rivals{home: options.Namespace, namespaces: options.WatchNamespaces, sighted: map[client.ObjectKey]sighting{}},
	}
	lock, err := leaderLock(config, options)
	if err != nil {
		return err
	}
	caches := cacheOptions(options.WatchNamespaces)
	caches.DefaultWatchErrorHandler = own.onWatchError
	mgr, err := manager.New(config, manager.Options{
		Scheme:                              NewScheme(),
		Cache:                               caches,
		Client:                              client.Options{FieldOwner: fieldManager},
		Metrics:                             metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:              options.ProbeAddress,
		LeaderElection:                      options.LeaderElection,
		LeaderElectionID:                    incumbent.LeaseName,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
	})
	if err != nil {
		return fmt.Errorf("connect to Kubernetes: %w", err)
	}
	own.live, own.rivals.finder = mgr.GetAPIReader(), &incumbent.Finder{Reader: mgr.GetAPIReader(), Writer: mgr.GetClient(), Trusted: options.Namespace}
	if options.Settings.Identity, err = managerIdentity(ctx, own.live, options); err != nil {
		return err
	}
	options.Settings.FormerIdentities = incumbent.FormerIdentities(options.Settings.Identity)
	mgr.GetLogger().Info("Configured", "version", release.Version(), "managerIdentity", options.Settings.Identity, "watchNamespaces", options.WatchNamespaces)

	if err := errors.Join(
		mgr.Add(&operatorstatus.Reporter{
			Config: config, Identity: options.Pod, ClusterOperator: options.ClusterOperator, Observe: own.observe,
			Object: operatorstatus.Object{
				Resource: rollcallv1alpha1.GroupVersion.WithResource("controllerstatuses"), Kind: "ControllerStatus",
				Namespace: options.Namespace, Name: rollcallv1alpha1.ControllerStatusName,
			},
		}),
		mgr.Add(&assembly{mgr, own, options}),
		mgr.AddHealthzCheck("alive", healthz.Ping),
		mgr.AddReadyzCheck("caches", func(*http.Request) error {
			if !own.synced.Load() {
				return errors.New("the caches have not synced")
			}
			return nil
		}),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func managerIdentity(ctx context.Context, live client.Reader, options Options) (string, error) {
	if options.Settings.Identity != "" {
		return options.Settings.Identity, nil
	}
	var own corev1.Namespace
	if err := live.Get(ctx, client.ObjectKey{Name: options.Namespace}, &own); err != nil {
		return "", fmt.Errorf("read the UID of our own namespace, which is part of the manager identity (set POD_NAMESPACE, or pass --manager-identity): %w", err)
	}
	// The UID keeps two clusters that share a Temporal server from taking each other for one.
	return options.Name + "/" + string(own.UID), nil
}

// assembly adds the reconcilers to a manager that is running already, so that the controller can
// say why it cannot start them. A standby does so too, and takes over with its caches full.
type assembly struct {
	mgr     manager.Manager
	own     *health
	options Options
}

func (*assembly) NeedLeaderElection() bool { return false }

func (a *assembly) Start(ctx context.Context) error {
	err := a.awaitCRDs(ctx)
	if err == nil {
		err = a.addReconcilers(ctx)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being stopped is no failure.
	}
	a.own.synced.Store(err == nil && a.mgr.GetCache().WaitForCacheSync(ctx))
	return err
}

// awaitCRDs returns once the caches of our kinds have started.
func (a *assembly) awaitCRDs(ctx context.Context) error {
	var told string
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		crds := a.own.crdsAvailable(ctx)
		if crds.Message != told && crds.Message != "" {
			a.mgr.GetLogger().Info("Waiting for the CRDs. " + crds.Message)
		}
		if told = crds.Message; crds.Status != metav1.ConditionTrue {
			return false, nil
		}
		// A CRD is served a moment after it is created.
		for _, kind := range servedKinds() {
			if _, err := a.mgr.GetCache().GetInformer(ctx, kind); err != nil {
				return false, nil //nolint:nilerr // It is tried again, and CachesAvailable tells.
			}
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	return addIndexes(ctx, a.mgr.GetFieldIndexer())
}

func (a *assembly) addReconcilers(ctx context.Context) error {
	tracker, err := dependency.NewTracker(a.mgr.GetConfig())
	if err != nil {
		return err
	}
	loop := Loop{
		Cached: a.mgr.GetClient(), Live: a.mgr.GetAPIReader(), Pool: a.own.pool, Dependencies: tracker,
		Settings: a.options.Settings, ShareFrom: DefaultShareFrom,
	}.reconciler(a.mgr.Elected())
	kubernetes, shared := loop.cluster, loop.connections
	shared.clusterAccess = !apierrors.IsForbidden(kubernetes.live.List(ctx, &v1alpha1.ClusterConnectionList{}, client.Limit(1)))
	if shared.clusterAccess {
		if _, err := a.mgr.GetCache().GetInformer(ctx, &v1alpha1.ClusterConnection{}); err != nil {
			return err
		}
	}
	rivals := a.own.rivals
	rivals.look(ctx)
	return errors.Join(
		ctrlmetrics.Registry.Register(loop.metrics),
		a.mgr.Add(rivals),
		a.mgr.Add(&oldKinds{kubernetes, rivals, a.options.WatchNamespaces}),
		loop.watch(a.mgr, tracker, rivals),
		(&connectionReconciler{connections: shared, seesAll: len(a.options.WatchNamespaces) == 0}).watch(a.mgr, rivals),
		(&templateReconciler{cluster: kubernetes, options: a.options}).watch(a.mgr, rivals),
	)
}
