package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/workload"
)

type kubeFlags = *genericclioptions.ConfigFlags

// addConnectionFlags adds all of kubectl's, and shows the usual ones.
func addConnectionFlags(command *cobra.Command, kube kubeFlags) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	kube.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig"}, flag.Name)
	})
	command.Flags().AddFlagSet(flags)
}

// cluster is the user's own way to Kubernetes.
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
	if err := errors.Join(err, clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), rollcallv1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme, FieldOwner: "rollcall-cli"})
	return c, err
}

const workerKind = "WorkerDeployment"

func objectOf(kind string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	return object
}

func listOf(kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	return list
}

// workerOf does without a spec that cannot be read. The status then says so.
func workerOf(object *unstructured.Unstructured) view.Worker {
	typed, convert := &v1alpha1.WorkerDeployment{}, runtime.DefaultUnstructuredConverter.FromUnstructured
	if convert(object.Object, typed) != nil {
		typed = &v1alpha1.WorkerDeployment{}
		_ = convert(map[string]any{"metadata": object.Object["metadata"], "status": object.Object["status"]}, typed) // Only we write a status.
	}
	return view.Worker{WorkerDeployment: typed}
}

func (c *cluster) worker(ctx context.Context, name string) (view.Worker, error) {
	object := objectOf(workerKind)
	err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		err = missing{fmt.Errorf("there is no WorkerDeployment %q in the namespace %q%s", name, c.namespace, c.suggest(ctx, name))}
	}
	return workerOf(object), explained(err)
}

// missing is an object that does not exist.
type missing struct{ error }

func explained(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New(`this cluster has no WorkerDeployments; "rollcall doctor" checks the installation`)
	}
	return err
}

// surround adds the pods, and whether any controller is at work. The user may be allowed neither.
func (c *cluster) surround(ctx context.Context, w view.Worker) view.Worker {
	var pods corev1.PodList
	if err := c.children(ctx, w.WorkerDeployment, &pods); apierrors.IsForbidden(err) {
		w.Notes = append(w.Notes, "You may not list pods, so they are left out.")
	} else if err != nil {
		w.Notes = append(w.Notes, fmt.Sprintf("Pods are left out: %v.", err))
	}
	controllers := c.controllers(ctx)
	if w.Pods, w.Unattended = pods.Items, controllers.absence(w); controllers.err != nil && w.Unattended == "" {
		w.Notes = append(w.Notes, "You may not read the controller's own status, so whether it runs was not checked.")
	}
	return w
}

func (c *cluster) children(ctx context.Context, owner metav1.Object, list client.ObjectList) error {
	return c.List(ctx, list, client.InNamespace(owner.GetNamespace()), client.MatchingLabels(workload.Worker{Name: owner.GetName()}.Labels()))
}

// follow calls until with the object as it is, and after each change, until that is content. It outlasts
// a dropped watch and an API server that is away, and does without the right to watch.
func (c *cluster) follow(ctx context.Context, name string, until func(view.Worker) bool) error {
	for first := true; ; first = false {
		w, err := c.worker(ctx, name)
		_, gone := errors.AsType[missing](err)
		switch {
		case err == nil && (until(w) || c.watch(ctx, w, until)):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case gone && !first:
			return Failed(fmt.Errorf("%s was deleted", name))
		case err != nil && (first || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)):
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (c *cluster) watch(ctx context.Context, from view.Worker, until func(view.Worker) bool) (content bool) {
	// A connection can die without a word.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	changes, err := c.Watch(ctx, listOf(workerKind), client.InNamespace(c.namespace), client.MatchingFields{"metadata.name": from.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: from.ResourceVersion}})
	if err != nil {
		return false
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		object, ok := change.Object.(*unstructured.Unstructured)
		if !ok || change.Type == "DELETED" || object.GetKind() != workerKind {
			return false
		}
		if until(workerOf(object)) {
			return true
		}
	}
	return false
}

// named makes a command that is about one object, given as NAME, wd/NAME or wd NAME.
func named(kube kubeFlags, command *cobra.Command, run func(ctx context.Context, c *cluster, name string) error) *cobra.Command {
	command.Use += " NAME"
	command.RunE = func(command *cobra.Command, args []string) error {
		words := strings.Split(strings.Join(args, "/"), "/")
		if kind, _, _ := strings.Cut(strings.ToLower(words[0]), "."); len(words) == 2 && slices.Contains([]string{"wd", "wdeployment", "workerdeployment", "workerdeployments"}, kind) {
			words = words[1:]
		}
		if len(words) != 1 || words[0] == "" {
			return fmt.Errorf(`name one WorkerDeployment, as in "%s orders"; for its namespace, use -n`, command.CommandPath())
		}
		c, err := connect(kube)
		if err != nil {
			return err
		}
		return run(command.Context(), c, words[0])
	}
	command.ValidArgsFunction = func(command *cobra.Command, args []string, begun string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
		defer cancel()
		if c, err := connect(kube); err == nil && len(args) == 0 {
			for _, key := range c.names(ctx, c.namespace) {
				if name := begun[:strings.Index(begun, "/")+1] + key.Name; strings.HasPrefix(name, begun) {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

// names are none if they may not be listed.
func (c *cluster) names(ctx context.Context, namespace string) (keys []client.ObjectKey) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(listOf(workerKind).GroupVersionKind())
	_ = c.List(ctx, list, client.InNamespace(namespace)) // They only serve as hints.
	for i := range list.Items {
		keys = append(keys, client.ObjectKeyFromObject(&list.Items[i]))
	}
	return keys
}

func (c *cluster) suggest(ctx context.Context, name string) string {
	var neighbours []string
	for _, key := range c.names(ctx, c.namespace) {
		neighbours = append(neighbours, key.Name)
	}
	if hint := didYouMean(name, neighbours); hint != "" {
		return hint
	}
	for _, key := range c.names(ctx, metav1.NamespaceAll) {
		if key.Name == name {
			return fmt.Sprintf("; there is one in another, so try -n %s", key.Namespace)
		}
	}
	return ""
}

// didYouMean is a clause to append, or nothing. Cobra knows how to find a near word among commands.
func didYouMean(typed string, known []string) string {
	words := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, word := range known {
		words.AddCommand(&cobra.Command{Use: word, Run: func(*cobra.Command, []string) {}})
	}
	if near := words.SuggestionsFor(typed); len(near) > 0 {
		return fmt.Sprintf("; did you mean %q?", near[0])
	}
	return ""
}
