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
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/incumbent"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/migrate"
	"github.com/rollcall/rollcall/internal/release"
	"github.com/rollcall/rollcall/internal/rollout"
)

// switching is a check of what Rollcall would make of the objects in a cluster.
type switching struct {
	*checkup
	manifests
	// managers counts the objects of each manager identity.
	managers map[string]int
}

func checkSwitch(command *cobra.Command, kube kubeFlags, output format) error {
	c, err := reach(kube)
	if err != nil {
		return err
	}
	ctx, s := command.Context(), &switching{checkup: c, managers: map[string]int{}}
	s.manifests.connections = map[connectionKey]v1alpha1.ConnectionSpec{}
	if err := s.objects(ctx, *kube.Namespace); err != nil {
		return err
	}
	if err := s.pods(ctx); err != nil {
		return err
	}
	s.identity(ctx)
	s.check = "Leftovers"
	s.webhooks(ctx, warning, `"helm upgrade" of the same release removes it. Otherwise, after the switch:`)
	if crd, ours, err := release.ReadCRD(ctx, s, "workerdeployments"); err == nil && !ours && crd.Annotations["meta.helm.sh/release-name"] != "" {
		s.say(warning, "The Helm release %s owns the CRDs. Pass --take-ownership --server-side=true --force-conflicts to Helm, and never uninstall that release: it may delete every object.",
			crd.Annotations["meta.helm.sh/release-name"])
	}
	s.otherwise("Nothing is in the way.")
	return s.report(command, output)
}

// objects holds each stored object to our CRDs. One of an old kind counts as the new one that
// "rollcall migrate" makes of it, unless that exists.
func (s *switching) objects(ctx context.Context, namespace string) error {
	s.check = "Stored objects"
	seen := map[string]bool{}
	for _, kind := range slices.Concat(manifest.Kinds, slices.Sorted(maps.Keys(migrate.NewKinds))) {
		list := listOf(kind)
		if err := s.List(ctx, list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
		for i := range list.Items {
			object := &list.Items[i]
			name := strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/")
			if object.SetKind(cmp.Or(migrate.NewKinds[kind], kind)); seen[object.GetKind()+name] {
				continue
			}
			if seen[object.GetKind()+name] = true; object.GetKind() != kind {
				s.say(failed, `%s %s is of an old kind, and is not served until a %s has its name. Rewrite its manifest with "rollcall migrate", and apply that without pruning this one.`, kind, name, object.GetKind())
			}
			if err := s.admit(ctx, object, kind+" "+name); err != nil {
				return err
			}
		}
	}
	s.otherwise("All %d keep every field, and pass Rollcall's rules.", len(seen))
	return nil
}

func (s *switching) admit(ctx context.Context, object *unstructured.Unstructured, name string) error {
	if manager, _, _ := unstructured.NestedString(object.Object, "status", "managerIdentity"); manager != "" {
		s.managers[manager]++
	}
	problems, err := manifest.Admit(ctx, object)
	for _, problem := range problems {
		if problem.Unknown {
			s.say(failed, "%s: the field %s would be dropped.", name, problem.Field)
		} else {
			s.say(warning, "%s: %s would be refused on a new apply: %s.", name, cmp.Or(problem.Field, "it"), problem.Detail)
		}
	}
	data, _ := object.MarshalJSON() // It was decoded from JSON.
	if err == nil {
		if err := s.keep(object.GetKind(), data); err != nil {
			s.say(failed, "%s cannot be read, and would be Stalled: %v.", name, err)
		}
	}
	return err
}

func (s *switching) pods(ctx context.Context) error {
	s.check = "Pods"
	for _, object := range s.workers {
		name, ref := object.Namespace+"/"+object.Name, rollout.ParseSpec(object).Connection
		connection, found := s.manifests.connections[keyOf(object.Namespace, ref)]
		if !found {
			s.say(warning, "%s: %s does not exist, so its pods would be left as they are.", name, ref)
			continue
		}
		children, err := s.listChildren(ctx, object)
		if err != nil {
			return err
		}
		f := predict(object, connection, children)
		if f.Spec.Invalid != nil {
			s.say(failed, "%s would be Stalled: %v.", name, f.Spec.Invalid)
		}
		if len(f.created) > 0 {
			s.say(failed, "%s: no Deployment has the build ID %s, so one ordinary rollout would start. Releases before v1.6 hashed differently.", name, f.Target)
		}
		for _, deployment := range f.restarted {
			s.say(failed, "%s: the pods of Deployment %s would restart, since it was not rendered from this template and Connection.", name, deployment)
		}
	}
	s.otherwise("None would restart, in %s.", view.Count(len(s.workers), workerKind))
	return nil
}

// identity goes by the controller's Deployment, which may be scaled to zero already.
func (s *switching) identity(ctx context.Context) {
	s.check = "Manager identity"
	var deployments appsv1.DeploymentList
	s.unreadable(s.List(ctx, &deployments))
	for _, deployment := range deployments.Items {
		var home corev1.Namespace
		prefix := incumbent.Variable(deployment.Spec.Template.Spec, "CONTROLLER_IDENTITY")
		if prefix == "" || s.unreadable(s.Get(ctx, client.ObjectKey{Name: deployment.Namespace}, &home)) {
			continue
		}
		identity := prefix + "/" + string(home.UID)
		name, _, _ := strings.Cut(prefix, "/")
		s.say(passed, "Rollcall has the same one as the release %s in the namespace %s. Under any other name or namespace, pin it with the chart's managerIdentity, which passes:", name, home.Name).Fix =
			[]string{"--manager-identity=" + rollout.ShellQuote(identity)}
		for _, ours := range append(incumbent.FormerIdentities(identity), identity) {
			delete(s.managers, ours)
		}
	}
	delete(s.managers, incumbent.Name)
	for _, manager := range slices.Sorted(maps.Keys(s.managers)) {
		s.say(warning, "%s would be ManagedElsewhere. If this identity is your controller's, pin it:", view.Count(s.managers[manager], workerKind)).Fix =
			[]string{"--manager-identity=" + rollout.ShellQuote(manager)}
	}
	s.otherwise("No routing has a manager, so there is nothing to pin.")
}
