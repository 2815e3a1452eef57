package incumbent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// maxClaimed limits the number of namespaces in which one leader's permissions are checked individually.
	maxClaimed = 100
	// reviewTTL is how long the result of a SubjectAccessReview is cached.
	reviewTTL = time.Minute
)

// Leader is a process of the upstream controller that holds a leader election Lease.
type Leader struct {
	Pod client.ObjectKey
	// Namespaces are the namespaces that the leader serves. Empty means all namespaces.
	Namespaces []string
}

// Serves reports whether the leader serves any of these namespaces. No arguments means all namespaces.
func (l Leader) Serves(namespaces ...string) bool {
	return len(l.Namespaces) == 0 || len(namespaces) == 0 ||
		slices.ContainsFunc(namespaces, func(namespace string) bool { return slices.Contains(l.Namespaces, namespace) })
}

// Finder finds the leaders of the upstream controller. Any tenant can create a Lease and a pod that imitate a
// leader. So a leader counts only for the namespaces in which its ServiceAccount may update the status of a
// WorkerDeployment. A Finder is not safe for concurrent use.
type Finder struct {
	Reader client.Reader
	// Writer creates SubjectAccessReviews. If that is forbidden, each leader's own list of namespaces is trusted.
	Writer client.Writer
	// Trusted is a namespace that no tenant can write to, so a leader in it needs no check. It may be empty.
	Trusted string

	reviews map[reviewKey]reviewResult
}

type reviewKey struct{ account, namespace string }

type reviewResult struct {
	allowed bool
	at      time.Time
}

// Leaders returns a leader for each unexpired Lease, in any namespace, that Rollcall does not hold.
func (f *Finder) Leaders(ctx context.Context) ([]Leader, error) {
	var leases coordinationv1.LeaseList
	if err := f.Reader.List(ctx, &leases, client.MatchingFields{"metadata.name": LeaseName}); err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.reviews, func(_ reviewKey, v reviewResult) bool { return time.Since(v.at) > reviewTTL })
	var leaders []Leader
	for _, lease := range leases.Items {
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		if strings.HasPrefix(holder, OurHolder) || !Held(lease.Spec, time.Now()) {
			continue
		}
		name, _, _ := strings.Cut(holder, "_") // The holder identity is HOSTNAME_UUID.
		leader, serves, err := f.verify(ctx, client.ObjectKey{Namespace: lease.Namespace, Name: name})
		if err != nil {
			return nil, err
		} else if serves {
			leaders = append(leaders, leader)
		}
	}
	return leaders, nil
}

// chartPod matches the pod names of the upstream Helm chart, and captures the release name. The chart also
// derives the name of its default ServiceAccount from the release name.
var chartPod = regexp.MustCompile(`^(.{1,53})-manager-[a-z0-9-]+$`)

func (f *Finder) verify(ctx context.Context, key client.ObjectKey) (leader Leader, serves bool, err error) {
	leader.Pod = key
	var account string
	if pod, err := f.getPod(ctx, key); err != nil {
		return leader, false, err
	} else if pod != nil {
		leader.Namespaces, account = watchedNamespaces(pod.Spec), cmp.Or(pod.Spec.ServiceAccountName, "default")
	} else if match := chartPod.FindStringSubmatch(key.Name); match != nil {
		account = match[1] + "-service-account"
	}
	if key.Namespace == f.Trusted || account == "" {
		return leader, key.Namespace == f.Trusted, nil
	}
	switch everywhere, err := f.mayServe(ctx, key.Namespace, account, metav1.NamespaceAll); {
	case everywhere, apierrors.IsForbidden(err):
		return leader, true, nil
	case err != nil:
		return leader, false, err
	}
	claimed := leader.Namespaces[:min(len(leader.Namespaces), maxClaimed)]
	leader.Namespaces = nil
	if len(claimed) == 0 {
		claimed = []string{key.Namespace}
	}
	for _, namespace := range claimed {
		if allowed, err := f.mayServe(ctx, key.Namespace, account, namespace); err != nil {
			return leader, false, err
		} else if allowed {
			leader.Namespaces = append(leader.Namespaces, namespace)
		}
	}
	return leader, len(leader.Namespaces) > 0, nil
}

// getPod returns nil if the pod does not exist or reading it is forbidden. An invalid name also gives nil and no
// error, because a tenant can put any name in a Lease.
func (f *Finder) getPod(ctx context.Context, key client.ObjectKey) (*corev1.Pod, error) {
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil, nil
	}
	var pod corev1.Pod
	err := f.Reader.Get(ctx, key, &pod)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	return &pod, err
}

func (f *Finder) mayServe(ctx context.Context, accountNamespace, account, namespace string) (bool, error) {
	key := reviewKey{"system:serviceaccount:" + accountNamespace + ":" + account, namespace}
	if last, known := f.reviews[key]; known {
		return last.allowed, nil
	}
	allowed := false
	// The first releases of the upstream controller have permissions only for the old kind.
	for _, resource := range []string{"workerdeployments", "temporalworkerdeployments"} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   key.account,
			Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + accountNamespace},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: "update", Group: "temporal.io", Resource: resource, Subresource: "status",
			},
		}}
		if err := f.Writer.Create(ctx, review); err != nil {
			return false, err
		}
		allowed = review.Status.Allowed
		if allowed {
			break
		}
	}
	if f.reviews == nil {
		f.reviews = map[reviewKey]reviewResult{}
	}
	f.reviews[key] = reviewResult{allowed, time.Now()}
	return allowed, nil
}

// watchedNamespaces returns the namespaces that a pod is configured to watch. A name that is too long to be a
// namespace is truncated, but stays too long to match a real namespace.
func watchedNamespaces(pod corev1.PodSpec) []string {
	list := Variable(pod, "WATCH_NAMESPACES")
	for _, container := range pod.Containers {
		words := strings.Fields(strings.ReplaceAll(strings.Join(container.Args, " "), "=", " "))
		i := slices.IndexFunc(words, func(word string) bool { return strings.TrimLeft(word, "-") == "watch-namespaces" })
		if i >= 0 && i+1 < len(words) && words[i+1][0] != '-' {
			list = words[i+1]
		}
	}
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i := range names {
		names[i] = fmt.Sprintf("%.*s", validation.DNS1123LabelMaxLength+1, names[i])
	}
	return names
}
