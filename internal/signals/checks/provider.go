package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/outbound"
)

const clusterKind = "ClusterCheckProvider"

// ask reads the provider and its Secret, and asks it. Every failure is the result Unreachable.
func (r *Runner) ask(ctx context.Context, q question) analysis.CheckResult {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	result, err := r.askProvider(ctx, q)
	if err != nil {
		result.Result = v1alpha1.SignalUnreachable
		result.Message = fmt.Sprintf("%s %q cannot be used: %v.", cmp.Or(q.Provider.Kind, "CheckProvider"), q.Provider.Name,
			err)
	}
	return result
}

func (r *Runner) askProvider(ctx context.Context, q question) (result analysis.CheckResult, err error) {
	namespace := q.target.Worker.Namespace
	spec, owner, err := r.readProvider(ctx, namespace, q.Provider)
	if err != nil {
		return result, err
	}
	to, err := r.Endpoints.Read(ctx, outbound.Source{Namespace: owner, URL: spec.URL, Secret: spec.SecretRef})
	to.Caller = namespace
	switch isPrometheus := spec.Type == rollcallv1alpha1.ProviderPrometheus; {
	case err != nil:
		return result, err
	case isPrometheus && q.Prometheus == nil:
		return result, errors.New("its type is Prometheus, so the check needs the field prometheus")
	case isPrometheus:
		return r.askPrometheus(ctx, to, spec, q)
	case q.Prometheus != nil:
		return result, errors.New("its type is Webhook, so the check cannot have the field prometheus")
	}
	return r.askWebhook(ctx, to, q)
}

// readProvider returns a provider that a namespace may use. owner is empty for a cluster-wide one.
func (r *Runner) readProvider(
	ctx context.Context, namespace string, ref v1alpha1.ProviderReference,
) (spec rollcallv1alpha1.ClusterCheckProviderSpec, owner string, err error) {
	if ref.Kind != clusterKind {
		var own rollcallv1alpha1.CheckProvider
		err = r.Endpoints.Kubernetes.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &own)
		spec.CheckProviderSpec, spec.Namespaces, spec.AllowQueries, owner = own.Spec, []string{namespace}, true, namespace
		if apierrors.IsNotFound(err) {
			return spec, owner, errors.New("it does not exist; for a cluster-wide provider, set providerRef.kind")
		}
	} else {
		var shared rollcallv1alpha1.ClusterCheckProvider
		err = client.IgnoreNotFound(r.Endpoints.Kubernetes.Get(ctx, client.ObjectKey{Name: ref.Name}, &shared))
		spec = shared.Spec
	}
	switch {
	case err != nil:
		return spec, owner, kube.Classify(err)
	case !slices.Contains(spec.Namespaces, namespace) && !slices.Contains(spec.Namespaces, "*"):
		return spec, owner, fmt.Errorf("it does not exist, or does not list the namespace %s", namespace)
	}
	return spec, owner, nil
}
