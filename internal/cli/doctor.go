package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/internal/release"
)

func doctorCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Args: cobra.NoArgs,
		Short:   "Check the installation",
		Long:    "Check the CRDs, the controller's health and permissions, your own, the Connections,\nand whether temporal-worker-controller still runs. It exits with 1 if any check fails.",
		Example: "  rollcall doctor",
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := reach(kube)
		if err != nil {
			return err
		}
		ctx := command.Context()
		controllers := c.controllers(ctx)
		c.crds(ctx)
		c.health(controllers)
		c.permissions(ctx, controllers)
		c.connections(ctx)
		c.upstreamController(ctx, controllers)
		return c.report(command, *output)
	}
	return command
}

// reach fails if the cluster does not answer, which no check should be blamed for.
func reach(kube kubeFlags) (*checkup, error) {
	c, err := connect(kube)
	if err != nil {
		return nil, err
	}
	api, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err == nil {
		_, err = api.ServerVersion()
	}
	return &checkup{cluster: c}, err
}

func (c *checkup) crds(ctx context.Context) {
	c.check = "CRDs"
	for _, resource := range release.Resources {
		crd, current, err := release.ReadCRD(ctx, c, resource)
		switch {
		case apierrors.IsNotFound(err):
			c.say(failed, "%s is not installed. Install the chart, or install.yaml.", crd.Name)
		case c.unreadable(err):
			return
		case !current:
			c.say(failed, "%s is older than this program, or not Rollcall's. Upgrade the chart.", crd.Name)
		}
	}
	c.otherwise("All are installed, and new enough.")
	err := c.Get(ctx, client.ObjectKey{Name: "rollcall-template-author"}, &admissionv1.ValidatingAdmissionPolicyBinding{})
	if apierrors.IsNotFound(err) {
		c.say(warning, "The admission policy rollcall-template-author is not bound, so a template can create what its author may not.")
	}
}

func (c *checkup) health(controllers installations) {
	if c.check = "Controller"; c.unreadable(controllers.err) {
		return
	}
	stopped := warning
	if !slices.ContainsFunc(controllers.all, installation.alive) {
		stopped = failed
	}
	if len(controllers.all) == 0 {
		c.say(failed, "No controller has led here yet. Install the chart, or install.yaml. After a switch, allow it 20 s to get the Lease.")
	}
	for _, i := range controllers.all {
		version := "of an unknown release"
		if len(i.Status.Versions) > 0 {
			version = i.Status.Versions[0].Version
		}
		pods := []string{"kubectl get pods", "-n " + i.Namespace}
		available, degraded := meta.FindStatusCondition(i.Status.Conditions, "Available"), meta.FindStatusCondition(i.Status.Conditions, "Degraded")
		switch {
		case !i.alive():
			c.say(stopped, "That in the namespace %s has stopped. If it was uninstalled, delete its ControllerStatus.", i.Namespace).Fix = pods
		case available == nil || available.Status != metav1.ConditionTrue:
			c.say(failed, "That in the namespace %s is not available. %s", i.Namespace, ptr.Deref(available, metav1.Condition{}).Message).Fix = pods
		case degraded != nil && degraded.Status == metav1.ConditionTrue:
			c.say(failed, "That in the namespace %s is degraded. %s", i.Namespace, degraded.Message)
		default:
			c.say(passed, "Rollcall %s runs in the namespace %s, and serves %s.", version, i.Namespace, cmp.Or(strings.Join(i.namespaces(), ", "), "all namespaces"))
		}
		if slices.ContainsFunc(controllers.all, func(other installation) bool {
			return other.Namespace < i.Namespace && other.alive() && i.alive() && incumbent.Leader{Namespaces: other.namespaces()}.Serves(i.namespaces()...)
		}) {
			c.say(failed, "It shares a namespace with another installation. Give each its own, with rbac.restrictWatchNamespaces.")
		}
	}
}

func (c *checkup) permissions(ctx context.Context, controllers installations) {
	c.check = "Permissions"
	for _, i := range controllers.all {
		var pod corev1.Pod
		if !i.alive() {
			continue
		} else if err := c.Get(ctx, client.ObjectKey{Namespace: i.Namespace, Name: ptr.Deref(i.lease.HolderIdentity, "")}, &pod); err != nil {
			c.say(unchecked, "Those of the controller in %s were not checked: it runs outside the cluster, or you may not read its pod.", i.Namespace)
			continue
		}
		lacking, err := c.lacks(ctx, &pod, i.namespaces())
		if len(lacking) > 0 {
			c.say(failed, "The ServiceAccount %s/%s may not %s. Upgrade the chart, or see config/rbac.", pod.Namespace, pod.Spec.ServiceAccountName, strings.Join(lacking, ", "))
		} else if !c.unreadable(err) {
			c.say(passed, "The ServiceAccount %s/%s has all that it needs.", pod.Namespace, pod.Spec.ServiceAccountName)
		}
	}
	for _, need := range []struct{ verb, group, resource, purpose string }{
		{"get", "temporal.io", "workerdeployments", "see"}, {"patch", "temporal.io", "workerdeployments", "steer"}, {"list", "", "pods", "see the pods of"},
	} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: c.namespace, Verb: need.verb, Group: need.group, Resource: need.resource},
		}}
		if !c.unreadable(c.Create(ctx, review)) && !review.Status.Allowed {
			c.say(warning, "You may not %s %s in the namespace %s, and so cannot %s its rollouts.", need.verb, need.resource, c.namespace, need.purpose)
		}
	}
	c.otherwise("You may see and steer rollouts in the namespace %s.", c.namespace)
}

// lacks holds a controller's ServiceAccount to the rules of config/rbac, in the first namespace it serves.
func (c *checkup) lacks(ctx context.Context, pod *corev1.Pod, served []string) (lacking []string, err error) {
	for file, namespace := range map[string]string{"controller": append(served, "")[0], "home": pod.Namespace, "cluster": ""} {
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
						User:               fmt.Sprintf("system:serviceaccount:%s:%s", pod.Namespace, pod.Spec.ServiceAccountName),
						Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + pod.Namespace},
						ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource, Name: name},
					}}
					if err := c.Create(ctx, review); err != nil {
						return nil, err
					} else if !review.Status.Allowed {
						lacking = append(lacking, verb+" "+path)
					}
				}
			}
		}
	}
	slices.Sort(lacking)
	return slices.Compact(lacking), nil
}

func (c *checkup) connections(ctx context.Context) {
	c.check = "Connections"
	var list v1alpha1.ConnectionList
	err := c.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		err = c.List(ctx, &list, client.InNamespace(c.namespace))
	}
	if c.unreadable(err) {
		return
	}
	for _, connection := range list.Items {
		switch ready := meta.FindStatusCondition(connection.Status.Conditions, string(v1alpha1.ConditionReady)); {
		case ready == nil || connection.Status.ObservedGeneration != connection.Generation:
			c.say(warning, "%s/%s: no controller has tried it.", connection.Namespace, connection.Name)
		case ready.Status == metav1.ConditionUnknown:
			c.say(warning, "%s/%s: %s", connection.Namespace, connection.Name, ready.Message)
		case ready.Status == metav1.ConditionFalse:
			c.say(failed, "%s/%s: %s", connection.Namespace, connection.Name, ready.Message)
		}
	}
	c.otherwise("%d of %[1]d are ready.", len(list.Items))
}

func (c *checkup) upstreamController(ctx context.Context, controllers installations) {
	c.check = incumbent.Name
	leaders, err := (&incumbent.Finder{Reader: c, Writer: c}).Leaders(ctx)
	if c.unreadable(err) {
		return
	}
	for _, leader := range leaders {
		// A Rollcall in its own namespace waits for its Lease, and so has no status yet.
		overlap := warning
		if !slices.ContainsFunc(controllers.all, func(i installation) bool { return i.alive() && !leader.Serves(i.namespaces()...) }) {
			overlap = failed
		}
		c.say(overlap, "Its pod %s still holds the Lease. Rollcall leaves the namespaces that it serves alone.", leader.Pod)
	}
	if len(leaders) == 0 {
		c.webhooks(ctx, warning, "If it is a leftover, remove it:")
	}
	c.otherwise("It does not run, and has left no webhook.")
}
