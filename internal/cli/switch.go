package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
	"github.com/rollcall/rollcall/internal/takeover/migrate"
)

// switchChecker checks what would happen to the objects in a cluster if Rollcall replaced
// temporal-worker-controller.
type switchChecker struct {
	*checker
	manifests
	// managers counts the objects of each manager identity.
	managers map[string]int
}

func checkSwitch(command *cobra.Command, kube kubeFlags, output format) error {
	c, err := newChecker(kube)
	if err != nil {
		return err
	}
	ctx, s := command.Context(), &switchChecker{checker: c, managers: map[string]int{}}
	s.manifests.connections = map[connectionKey]v1alpha1.ConnectionSpec{}
	if err := s.objects(ctx, *kube.Namespace); err != nil {
		return err
	}
	if err := s.pods(ctx); err != nil {
		return err
	}
	var deployments appsv1.DeploymentList
	s.check = "Manager identity"
	s.uncheckedIf(s.List(ctx, &deployments))
	s.identity(ctx, deployments.Items)
	s.installation(ctx, deployments.Items)
	s.check = "Leftovers"
	s.webhooks(ctx, warning, `"helm upgrade" of the same release removes the webhook. Otherwise, after the switch:`)
	s.passIfNoFindings("Nothing blocks the switch.")
	return s.report(command, output)
}

// objects validates each stored object against Rollcall's CRDs. An object of an old kind is validated as the new
// kind that "rollcall migrate" converts it to, and is skipped if that new object already exists.
func (s *switchChecker) objects(ctx context.Context, namespace string) error {
	s.check = "Stored objects"
	seen := map[string]bool{}
	for _, kind := range slices.Concat(manifest.Kinds, slices.Sorted(maps.Keys(migrate.NewKinds))) {
		list := listOf(kind)
		err := s.List(ctx, list, client.InNamespace(namespace))
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
		for i := range list.Items {
			object := &list.Items[i]
			name := strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/")
			object.SetKind(cmp.Or(migrate.NewKinds[kind], kind))
			if seen[object.GetKind()+name] {
				continue
			}
			seen[object.GetKind()+name] = true
			if object.GetKind() != kind {
				s.record(failed, "%s %s is of an old kind, and is not served until a %s of the same name exists. "+
					`Rewrite its manifest with "rollcall migrate", and apply the result without pruning the old object.`,
					kind, name, object.GetKind())
			}
			if err := s.admit(ctx, object, kind+" "+name); err != nil {
				return err
			}
		}
	}
	s.passIfNoFindings("All %d objects keep every field, and pass Rollcall's validation.", len(seen))
	return nil
}

func (s *switchChecker) admit(ctx context.Context, object *unstructured.Unstructured, name string) error {
	if manager, _, _ := unstructured.NestedString(object.Object, "status", "managerIdentity"); manager != "" {
		s.managers[manager]++
	}
	problems, err := manifest.Admit(ctx, object)
	for _, problem := range problems {
		if problem.Unknown {
			s.record(failed, "%s: the field %s would be dropped.", name, problem.Field)
		} else {
			s.record(warning, "%s: %s would be refused on a new apply: %s.", name, cmp.Or(problem.Field, "it"), problem.Detail)
		}
	}
	if err == nil {
		if err := s.store(source{Object: manifest.Object{Unstructured: object}}); err != nil {
			s.record(failed, "%s cannot be read, and would be Stalled: %v.", name, err)
		}
	}
	return err
}

func (s *switchChecker) pods(ctx context.Context) error {
	s.check = "Pods"
	for _, worker := range s.workers {
		object := worker.WorkerDeployment
		name, ref := object.Namespace+"/"+object.Name, state.ParseSpec(object).Connection
		connection, found := s.manifests.connections[keyOf(object.Namespace, ref)]
		if !found {
			s.record(warning, "%s: %s does not exist, so its pods would be left as they are.", name, ref)
			continue
		}
		children, err := s.listChildren(ctx, object)
		if err != nil {
			return err
		}
		f := predict(object, connection, children, nil)
		if f.Spec.Invalid != nil {
			s.record(failed, "%s would be Stalled: %v.", name, f.Spec.Invalid)
		}
		if len(f.created) > 0 {
			s.record(failed, "%s: no Deployment has the build ID %s, so one ordinary rollout would start. "+
				"Before v1.6, temporal-worker-controller computed build IDs differently.", name, f.Target)
		}
		for _, deployment := range f.restarted {
			s.record(failed, "%s: the pods of Deployment %s would restart, "+
				"since it was not rendered from this template and Connection.", name, deployment)
		}
	}
	s.passIfNoFindings("None would restart, in %s.", state.Count(len(s.workers), workerKind))
	return nil
}

// identity checks that Rollcall would get the same manager identity as temporal-worker-controller. It reads the
// identity from that controller's Deployment and not from a pod, because the Deployment may already be scaled to
// zero.
func (s *switchChecker) identity(ctx context.Context, deployments []appsv1.Deployment) {
	for _, deployment := range deployments {
		var namespace corev1.Namespace
		prefix := incumbent.Variable(deployment.Spec.Template.Spec, "CONTROLLER_IDENTITY")
		if prefix == "" || s.uncheckedIf(s.Get(ctx, client.ObjectKey{Name: deployment.Namespace}, &namespace)) {
			continue
		}
		identity := prefix + "/" + string(namespace.UID)
		name, _, _ := strings.Cut(prefix, "/")
		f := s.record(passed, "Rollcall gets the same identity if you install it as the release %s in the namespace %s. "+
			"With any other name or namespace, set the chart's managerIdentity, which passes:", name, namespace.Name)
		f.Fix = []string{"--manager-identity=" + state.ShellQuote(identity)}
		for _, ours := range append(incumbent.FormerIdentities(identity), identity) {
			delete(s.managers, ours)
		}
	}
	delete(s.managers, incumbent.Name)
	for _, manager := range slices.Sorted(maps.Keys(s.managers)) {
		f := s.record(warning, "%s would be ManagedElsewhere. If this is your controller's identity, pass it to Rollcall:",
			state.Count(s.managers[manager], workerKind))
		f.Fix = []string{"--manager-identity=" + state.ShellQuote(manager)}
	}
	s.passIfNoFindings("No WorkerDeployment has a manager identity that Rollcall must take over.")
}
