package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

type kubeFlags = *genericclioptions.ConfigFlags

// addConnectionFlags adds all of kubectl's connection flags, and hides the rarely used ones from the help.
func addConnectionFlags(command *cobra.Command, kube kubeFlags) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	kube.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig"}, flag.Name)
	})
	command.Flags().AddFlagSet(flags)
}

// cluster is a Kubernetes client with the user's credentials and namespace.
type cluster struct {
	client.WithWatch
	config    *rest.Config
	namespace string
}

func connect(kube kubeFlags) (*cluster, error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c, scheme := &cluster{config: config}, runtime.NewScheme()
	c.namespace, _, err = kube.ToRawKubeConfigLoader().Namespace()
	err = errors.Join(err,
		clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), rollcallv1alpha1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme, FieldOwner: "rollcall-cli"})
	return c, err
}

const workerKind = "WorkerDeployment"

func newWorkerObject() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(workerKind))
	return object
}

func listOf(kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	return list
}

// workerOf converts an object, and skips the parts of the spec that cannot be decoded. The controller reports
// those parts in the status.
func workerOf(object *unstructured.Unstructured) explain.Worker {
	typed, rest := &v1alpha1.WorkerDeployment{}, maps.Clone(object.Object)
	delete(rest, "spec")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(rest, typed) // Only the controller writes a status.
	spec, _ := json.Marshal(object.Object["spec"])                         // It was decoded from JSON.
	typed.Spec, _ = state.DecodeSpec(spec)
	return explain.Worker{WorkerDeployment: typed}
}

func (c *cluster) worker(ctx context.Context, name string) (explain.Worker, error) {
	object := newWorkerObject()
	err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		hint := c.suggest(ctx, name)
		err = missing{fmt.Errorf("there is no WorkerDeployment %q in the namespace %q%s", name, c.namespace, hint)}
	}
	return workerOf(object), explained(err)
}

// missing is the error for an object that does not exist.
type missing struct{ error }

func explained(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New(`the WorkerDeployment CRD is not installed; run "rollcall doctor" to check the installation`)
	}
	return err
}

// addPodsAndController adds the worker's pods, and whether a controller serves the worker. If the user may not
// read one of these, it adds a note instead of failing.
func (c *cluster) addPodsAndController(ctx context.Context, w explain.Worker) explain.Worker {
	var pods corev1.PodList
	if err := c.children(ctx, w.WorkerDeployment, &pods); apierrors.IsForbidden(err) {
		w.Notes = append(w.Notes, "You may not list pods, so they are left out.")
	} else if err != nil {
		w.Notes = append(w.Notes, fmt.Sprintf("Pods are left out: %v.", err))
	}
	controllers := c.controllers(ctx)
	w.Pods, w.NoController = pods.Items, controllers.whyNoController(w)
	if apierrors.IsForbidden(controllers.err) && w.NoController == "" {
		w.Notes = append(w.Notes, "You may not read ControllerStatuses, so the controller's health was not checked.")
	} else if controllers.err != nil && w.NoController == "" {
		w.Notes = append(w.Notes, fmt.Sprintf("The controller's health was not checked: %v.", controllers.err))
	}
	return w
}

func (c *cluster) children(ctx context.Context, owner metav1.Object, list client.ObjectList) error {
	labels := workload.Worker{Name: owner.GetName()}.Labels()
	return c.List(ctx, list, client.InNamespace(owner.GetNamespace()), client.MatchingLabels(labels))
}
