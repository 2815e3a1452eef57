package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/config"
	"github.com/rollcall/rollcall/internal/release"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

func doctorCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Args: cobra.NoArgs,
		Short: "Check the installation",
		Long: "Check the CRDs, the controller's health and permissions, your own permissions,\n" +
			"the Connections, what limits autoscaling, and whether temporal-worker-controller\n" +
			"still runs. It exits with 1 if any check fails.",
		Example: "  rollcall doctor",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := newChecker(kube)
		if err != nil {
			return err
		}
		ctx := command.Context()
		controllers := c.controllers(ctx)
		c.crds(ctx)
		c.health(controllers)
		c.permissions(ctx, controllers)
		c.connections(ctx)
		c.autoscaling(ctx)
		c.upstreamController(ctx, controllers)
		return c.report(command, *output)
	}
	return command
}

// newChecker fails if the API server is unreachable, so that this is reported once and not as a failure of each
// check.
func newChecker(kube kubeFlags) (*checker, error) {
	c, err := connect(kube)
	if err != nil {
		return nil, err
	}
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err == nil {
		_, err = api.ServerVersion()
	}
	return &checker{cluster: c}, err
}

func (c *checker) crds(ctx context.Context) {
	c.check = "CRDs"
	for _, resource := range release.Resources {
		crd, current, err := release.ReadCRD(ctx, c, resource)
		switch {
		case apierrors.IsNotFound(err):
			c.record(failed, "%s is not installed. Install the chart, or install.yaml.", crd.Name)
		case c.uncheckedIf(err):
			return
		case !current:
			c.record(failed, "%s is too old for this release, or was not installed by Rollcall. Upgrade the chart.", crd.Name)
		}
	}
	c.passIfNoFindings("All are installed, and new enough.")
	err := c.Get(ctx, client.ObjectKey{Name: "rollcall-template-author"}, &admissionv1.ValidatingAdmissionPolicyBinding{})
	if apierrors.IsNotFound(err) {
		c.record(warning, "The admission policy rollcall-template-author has no binding, so users can create objects "+
			"through a WorkerResourceTemplate that they may not create directly.")
	}
}

func (c *checker) health(controllers installations) {
	c.check = "Controller"
	if c.uncheckedIf(controllers.err) {
		return
	}
	stopped := warning
	if !slices.ContainsFunc(controllers.all, installation.alive) {
		stopped = failed
	}
	if len(controllers.all) == 0 {
		c.record(failed, "No controller has become leader in this cluster yet. Install the chart, or install.yaml. "+
			"After a switch from temporal-worker-controller, wait 20 s for Rollcall to acquire the Lease.")
	}
	for _, i := range controllers.all {
		version := "of an unknown release"
		if len(i.Status.Versions) > 0 {
			version = i.Status.Versions[0].Version
		}
		pods := []string{"kubectl get pods", "-n " + i.Namespace}
		available := meta.FindStatusCondition(i.Status.Conditions, "Available")
		degraded := meta.FindStatusCondition(i.Status.Conditions, "Degraded")
		switch {
		case !i.alive():
			c.record(stopped, "The controller in the namespace %s has stopped. "+
				"If it was uninstalled, delete its ControllerStatus.", i.Namespace).Fix = pods
		case available == nil || available.Status != metav1.ConditionTrue:
			message := ptr.Deref(available, metav1.Condition{}).Message
			c.record(failed, "The controller in the namespace %s is not available. %s", i.Namespace, message).Fix = pods
		case degraded != nil && degraded.Status == metav1.ConditionTrue:
			c.record(failed, "The controller in the namespace %s is degraded. %s", i.Namespace, degraded.Message)
		default:
			served := cmp.Or(strings.Join(i.namespaces(), ", "), "all namespaces")
			c.record(passed, "Rollcall %s runs in the namespace %s, and serves %s.", version, i.Namespace, served)
		}
		if slices.ContainsFunc(controllers.all, func(other installation) bool {
			return other.Namespace < i.Namespace && other.alive() && i.alive() &&
				incumbent.Leader{Namespaces: other.namespaces()}.Serves(i.namespaces()...)
		}) {
			c.record(failed, "The controller in the namespace %s serves a namespace that another installation also serves. "+
				"Give each installation its own namespaces with rbac.restrictWatchNamespaces.", i.Namespace)
		}
	}
}

func (c *checker) permissions(ctx context.Context, controllers installations) {
	c.check = "Permissions"
	for _, i := range controllers.all {
		var pod corev1.Pod
		key := client.ObjectKey{Namespace: i.Namespace, Name: ptr.Deref(i.lease.HolderIdentity, "")}
		if !i.alive() {
			continue
		} else if err := c.Get(ctx, key, &pod); err != nil {
			c.record(unchecked, "The permissions of the controller in %s were not checked: "+
				"it runs outside the cluster, or you may not read its pod.", i.Namespace)
			continue
		}
		denied, err := c.missingPermissions(ctx, &pod, i.namespaces())
		if len(denied) > 0 {
			c.record(failed, "The ServiceAccount %s/%s may not %s. Upgrade the chart, or see config/rbac.",
				pod.Namespace, pod.Spec.ServiceAccountName, strings.Join(denied, ", "))
		} else if !c.uncheckedIf(err) {
			c.record(passed, "The ServiceAccount %s/%s has all that it needs.", pod.Namespace, pod.Spec.ServiceAccountName)
		}
	}
	for _, need := range []struct{ verb, group, resource, purpose string }{
		{"get", "temporal.io", "workerdeployments", "see"},
		{"patch", "temporal.io", "workerdeployments", "steer"},
		{"list", "", "pods", "see the pods of"},
	} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: c.namespace, Verb: need.verb, Group: need.group, Resource: need.resource,
			},
		}}
		if !c.uncheckedIf(c.Create(ctx, review)) && !review.Status.Allowed {
			c.record(warning, "You may not %s %s in the namespace %s, and so cannot %s its rollouts.",
				need.verb, need.resource, c.namespace, need.purpose)
		}
	}
	c.passIfNoFindings("You may see and steer rollouts in the namespace %s.", c.namespace)
}

// missingPermissions returns the permissions in config/rbac that a controller's ServiceAccount does not have.
// Namespaced permissions are checked only in the first namespace that the controller serves.
func (c *checker) missingPermissions(
	ctx context.Context, pod *corev1.Pod, served []string,
) (denied []string, err error) {
	groups := []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + pod.Namespace}
	namespaceByRole := map[string]string{"controller": append(served, "")[0], "home": pod.Namespace, "cluster": ""}
	for file, namespace := range namespaceByRole {
		var role rbacv1.ClusterRole
		data, err := config.Files.ReadFile("rbac/" + file + ".yaml")
		if err := errors.Join(err, yaml.Unmarshal(data, &role)); err != nil {
			return nil, err
		}
		for _, rule := range role.Rules {
			for _, path := range rule.Resources {
				for _, verb := range rule.Verbs {
					resource, subresource, _ := strings.Cut(path, "/")
					name := append(rule.ResourceNames, "")[0]
					if resource == "namespaces" {
						name = pod.Namespace
					}
					review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
						User:   fmt.Sprintf("system:serviceaccount:%s:%s", pod.Namespace, pod.Spec.ServiceAccountName),
						Groups: groups,
						ResourceAttributes: &authorizationv1.ResourceAttributes{
							Namespace: namespace, Verb: verb, Group: rule.APIGroups[0],
							Resource: resource, Subresource: subresource, Name: name,
						},
					}}
					if err := c.Create(ctx, review); err != nil {
						return nil, err
					} else if !review.Status.Allowed {
						denied = append(denied, verb+" "+path)
					}
				}
			}
		}
	}
	slices.Sort(denied)
	return slices.Compact(denied), nil
}

func (c *checker) connections(ctx context.Context) {
	c.check = "Connections"
	var list v1alpha1.ConnectionList
	err := c.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		err = c.List(ctx, &list, client.InNamespace(c.namespace))
	}
	if c.uncheckedIf(err) {
		return
	}
	for _, connection := range list.Items {
		switch ready := meta.FindStatusCondition(connection.Status.Conditions, string(v1alpha1.ConditionReady)); {
		case ready == nil || connection.Status.ObservedGeneration != connection.Generation:
			c.record(warning, "%s/%s: no controller has checked this Connection yet.", connection.Namespace, connection.Name)
		case ready.Status == metav1.ConditionUnknown:
			c.record(warning, "%s/%s: %s", connection.Namespace, connection.Name, ready.Message)
		case ready.Status == metav1.ConditionFalse:
			c.record(failed, "%s/%s: %s", connection.Namespace, connection.Name, ready.Message)
		}
	}
	c.passIfNoFindings("%d of %[1]d are ready.", len(list.Items))
	c.missingFeatures(list.Items)
}

// missingFeatures reports each feature once, because many Connections usually lead to one server.
func (c *checker) missingFeatures(connections []v1alpha1.Connection) {
	const maxNamed = 3
	lacking := map[string][]string{}
	for _, connection := range connections {
		for _, feature := range connection.Status.MissingFeatures {
			lacking[feature.Message] = append(lacking[feature.Message], connection.Namespace+"/"+connection.Name)
		}
	}
	for _, message := range slices.Sorted(maps.Keys(lacking)) {
		names := lacking[message]
		if len(names) > maxNamed {
			names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
		}
		c.record(warning, "%s: %s", strings.Join(names, ", "), message)
	}
}

func (c *checker) upstreamController(ctx context.Context, controllers installations) {
	c.check = incumbent.Name
	leaders, err := (&incumbent.Finder{Reader: c, Writer: c}).Leaders(ctx)
	if c.uncheckedIf(err) {
		return
	}
	for _, leader := range leaders {
		// The overlap is only a warning if some Rollcall controller serves other namespaces. A Rollcall in the same
		// namespace as this leader waits for the Lease, and so has no ControllerStatus yet.
		overlap := warning
		servesOthers := func(i installation) bool { return i.alive() && !leader.Serves(i.namespaces()...) }
		if !slices.ContainsFunc(controllers.all, servesOthers) {
			overlap = failed
		}
		c.record(overlap, "The pod %s of temporal-worker-controller still holds the Lease. "+
			"Rollcall does not act in the namespaces that this pod serves.", leader.Pod)
	}
	if len(leaders) == 0 {
		c.webhooks(ctx, warning, "If temporal-worker-controller left the webhook behind, remove it:")
	}
	c.passIfNoFindings("It is not running, and has left no webhook behind.")
}
