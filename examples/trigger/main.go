// Command trigger is a complete controller built on Rollcall's three libraries.
//
// A Trigger delivers events from a Broker through a Subscription that it creates. The Trigger is Ready when the
// broker, the subscription and the source named by its annotation knative.dev/dependency are all ready. The
// subscription is created before the source is ready, so that no event is missed when the source starts.
//
//	kubectl apply --server-side -f examples/trigger/crds.yaml -f config/crd/rollcall.dev_controllerstatuses.yaml
//	go run ./examples/trigger
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/rollcall/rollcall/pkg/conditions"
	"github.com/rollcall/rollcall/pkg/dependency"
	"github.com/rollcall/rollcall/pkg/operatorstatus"
)

var (
	eventing          = schema.GroupVersion{Group: "eventing.example.test", Version: "v1"}
	triggerConditions = conditions.Set{
		Parts:       []string{"BrokerReady", "SubscriptionReady", "DependencyReady"},
		ReadyReason: "Delivering",
	}
)

type triggerStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Conditions         []metav1.Condition `json:"conditions"`
}

type reconciler struct {
	client.Client
	tracker *dependency.Tracker
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	trigger := object("Trigger")
	if err := r.Get(ctx, request.NamespacedName, trigger); err != nil {
		if client.IgnoreNotFound(err) == nil {
			r.tracker.Forget(request.NamespacedName)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	broker, _, _ := unstructured.NestedString(trigger.Object, "spec", "broker") // The CRD requires it.
	subscribeErr := r.subscribe(ctx, trigger, broker)

	source, malformed := dependency.FromAnnotation(trigger)
	found := r.tracker.Check(ctx, request.NamespacedName, append([]dependency.Reference{
		{APIVersion: eventing.String(), Kind: "Broker", Name: broker},
		{APIVersion: eventing.String(), Kind: "Subscription", Name: trigger.GetName()},
	}, source...)...)
	if malformed != nil {
		found = append(found, dependency.Malformed(malformed))
	}
	subscription := found[1].Condition("SubscriptionReady")
	if subscribeErr != nil {
		subscription = conditions.False("SubscriptionReady", "NotSubscribed", subscribeErr.Error())
	}
	err := r.report(ctx, trigger,
		found[0].Condition("BrokerReady"), subscription, dependency.Condition("DependencyReady", found[2:]...))
	return ctrl.Result{}, cmp.Or(err, subscribeErr)
}

func (r reconciler) subscribe(ctx context.Context, trigger *unstructured.Unstructured, broker string) error {
	subscription := object("Subscription")
	subscription.SetNamespace(trigger.GetNamespace())
	subscription.SetName(trigger.GetName())
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, subscription, func() error {
		return cmp.Or(
			unstructured.SetNestedField(subscription.Object, broker, "spec", "broker"),
			ctrl.SetControllerReference(trigger, subscription, r.Scheme()),
		)
	})
	return err
}

// report writes the status, if it has changed.
func (r reconciler) report(
	ctx context.Context, trigger *unstructured.Unstructured, observed ...metav1.Condition,
) error {
	var stored triggerStatus
	fields, _ := trigger.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &stored); err != nil {
		return err
	}
	generation := trigger.GetGeneration()
	status := triggerStatus{generation, triggerConditions.Derive(stored.Conditions, observed, generation, time.Now())}
	if equality.Semantic.DeepEqual(stored, status) {
		return nil
	}
	trigger.Object["status"] = status
	return r.Status().Update(ctx, trigger)
}

func object(kind string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(eventing.WithKind(kind))
	return u
}

func run() error {
	ctrl.SetLogger(zap.New())
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	tracker, err := dependency.NewTracker(mgr.GetConfig())
	if err != nil {
		return err
	}
	changed := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	controller := ctrl.NewControllerManagedBy(mgr).
		For(object("Trigger"), builder.WithPredicates(changed)).
		WatchesRawSource(tracker)
	if err := cmp.Or(controller.Complete(reconciler{mgr.GetClient(), tracker}), mgr.Add(ownHealth(mgr))); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}

// ownHealth reports this controller as Available while it can list Triggers.
func ownHealth(mgr ctrl.Manager) *operatorstatus.Reporter {
	return &operatorstatus.Reporter{
		Config: mgr.GetConfig(), Identity: "trigger",
		Object: operatorstatus.Object{
			Resource: schema.GroupVersionResource{Group: "rollcall.dev", Version: "v1alpha1", Resource: "controllerstatuses"},
			Kind:     "ControllerStatus", Namespace: cmp.Or(os.Getenv("POD_NAMESPACE"), "default"), Name: "trigger",
		},
		Observe: func(ctx context.Context) operatorstatus.Observation {
			input := conditions.True("TriggersAvailable", conditions.ReasonAsExpected, "")
			triggers := &unstructured.UnstructuredList{Object: object("TriggerList").Object}
			if err := mgr.GetAPIReader().List(ctx, triggers, client.Limit(1)); err != nil {
				input = conditions.False("TriggersAvailable", "Unreadable", err.Error())
			}
			return operatorstatus.Observation{Inputs: []metav1.Condition{input}, Version: "v1"}
		},
	}
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "trigger:", err)
		os.Exit(1)
	}
}
