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
	// maxClaimed bounds the namespaces of one leader whose rights are checked one by one.
	maxClaimed = 100
	// reviewReuse is how long such a check is believed.
	reviewReuse = time.Minute
)

// Leader is a process of the incumbent that is at work.
type Leader struct {
	Pod client.ObjectKey
	// Namespaces are those that it serves. It is empty for all.
	Namespaces []string
}

// Serves reports whether it acts in any of these namespaces, of which none means all.
func (l Leader) Serves(namespaces ...string) bool {
	return len(l.Namespaces) == 0 || len(namespaces) == 0 ||
		slices.ContainsFunc(namespaces, func(namespace string) bool { return slices.Contains(l.Namespaces, namespace) })
}

// Finder finds the incumbent's leaders. Any tenant can create a Lease and a pod that look like one, so a
// leader serves only the namespaces in which its ServiceAccount may write a WorkerDeployment's status.
// It is for one goroutine at a time.
type Finder struct {
	Reader client.Reader
	// Writer creates SubjectAccessReviews. If it may not, each leader is taken at its word.
	Writer client.Writer
	// Trusted is a namespace that no tenant can write to, or empty.
	Trusted string

	reviews map[review]verdict
}

type review struct{ account, namespace string }

type verdict struct {
	allowed bool
	at      time.Time
}

// Leaders returns one for each live Lease, in any namespace, that no Rollcall holds.
func (f *Finder) Leaders(ctx context.Context) ([]Leader, error) {
	var leases coordinationv1.LeaseList
	if err := f.Reader.List(ctx, &leases, client.MatchingFields{"metadata.name": LeaseName}); err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.reviews, func(_ review, v verdict) bool { return time.Since(v.at) > reviewReuse })
	var leaders []Leader
	for _, lease := range leases.Items {
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		if strings.HasPrefix(holder, OurHolder) || !Held(lease.Spec, time.Now()) {
			continue
		}
		name, _, _ := strings.Cut(holder, "_") // A UUID follows the host's name.
		leader, serves, err := f.verify(ctx, client.ObjectKey{Namespace: lease.Namespace, Name: name})
		if err != nil {
			return nil, err
		} else if serves {
			leaders = append(leaders, leader)
		}
	}
	return leaders, nil
}

// chartPod is how the incumbent's chart names its pods. It names their default account after the release too.
var chartPod = regexp.MustCompile(`^(.{1,53})-manager-[a-z0-9-]+$`)

func (f *Finder) verify(ctx context.Context, key client.ObjectKey) (leader Leader, serves bool, err error) {
	leader.Pod = key
	var account string
	if pod, err := f.podOf(ctx, key); err != nil {
		return leader, false, err
	} else if pod != nil {
		leader.Namespaces, account = watched(pod.Spec), cmp.Or(pod.Spec.ServiceAccountName, "default")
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
	if leader.Namespaces = nil; len(claimed) == 0 {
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

// podOf is nil if there is no such pod, or we may not get it. No name that a tenant chooses makes it fail.
func (f *Finder) podOf(ctx context.Context, key client.ObjectKey) (*corev1.Pod, error) {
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

func (f *Finder) mayServe(ctx context.Context, home, account, namespace string) (bool, error) {
	asked := review{"system:serviceaccount:" + home + ":" + account, namespace}
	if last, known := f.reviews[asked]; known {
		return last.allowed, nil
	}
	allowed := false
	// Its first releases know only the old kind.
	for _, resource := range []string{"workerdeployments", "temporalworkerdeployments"} {
		answer := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: asked.account, Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + home},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "update", Group: "temporal.io", Resource: resource, Subresource: "status"},
		}}
		if err := f.Writer.Create(ctx, answer); err != nil {
			return false, err
		}
		if allowed = answer.Status.Allowed; allowed {
			break
		}
	}
	if f.reviews == nil {
		f.reviews = map[review]verdict{}
	}
	f.reviews[asked] = verdict{allowed, time.Now()}
	return allowed, nil
}

// watched are the namespaces that a pod says it serves. A name that is too long for one is cut short.
func watched(pod corev1.PodSpec) []string {
	list := Variable(pod, "WATCH_NAMESPACES")
	for _, container := range pod.Containers {
		words := strings.Fields(strings.ReplaceAll(strings.Join(container.Args, " "), "=", " "))
		if i := slices.IndexFunc(words, func(word string) bool { return strings.TrimLeft(word, "-") == "watch-namespaces" }); i >= 0 && i+1 < len(words) && words[i+1][0] != '-' {
			list = words[i+1]
		}
	}
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i := range names {
		names[i] = fmt.Sprintf("%.*s", validation.DNS1123LabelMaxLength+1, names[i])
	}
	return names
}
