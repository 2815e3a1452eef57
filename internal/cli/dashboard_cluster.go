package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/dashboard"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

// dashboardCluster implements dashboard.Cluster with the same calls that the commands make.
type dashboardCluster struct{ *fleet }

func (c *cluster) in(namespace string) *cluster {
	other := *c
	other.namespace = namespace
	return &other
}

// Detail implements dashboard.Cluster.
func (d dashboardCluster) Detail(ctx context.Context, key types.NamespacedName) (dashboard.Detail, error) {
	if len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return dashboard.Detail{}, dashboard.ErrNotFound
	}
	c, object := d.cluster.in(key.Namespace), newWorkerObject()
	switch err := c.Get(ctx, key, object); {
	case apierrors.IsNotFound(err):
		return dashboard.Detail{}, dashboard.ErrNotFound
	case apierrors.IsForbidden(err):
		return dashboard.Detail{}, dashboard.ErrForbidden
	case err != nil:
		return dashboard.Detail{}, explained(err)
	}
	d.follow(key.Namespace)
	w := c.addPodsAndController(ctx, workerOf(object))
	events, err := c.events(ctx, w)
	if apierrors.IsForbidden(err) {
		w.Notes = append(w.Notes, "You may not list events, so they are left out.")
	} else if err != nil {
		w.Notes = append(w.Notes, fmt.Sprintf("Events are left out: %v.", err))
	}
	return dashboard.Detail{
		Worker: w, Why: c.why(ctx, w, nil), Events: events, MaySteer: c.maySteer(ctx, w),
		MayApprove: len(w.Approvers()) == 0 || c.approverGroup(ctx, w) != "",
	}, nil
}

// events returns the newest events of an object, the newest first.
func (c *cluster) events(ctx context.Context, w explain.Worker) ([]corev1.Event, error) {
	const maxEvents = 200
	var list corev1.EventList
	err := c.List(ctx, &list, client.InNamespace(w.Namespace), client.MatchingFields{"involvedObject.uid": string(w.UID)})
	// The time has only seconds. The name of each of our events ends with its nanoseconds.
	slices.SortFunc(list.Items, func(a, b corev1.Event) int {
		return cmp.Or(b.LastTimestamp.Compare(a.LastTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	return list.Items[:min(len(list.Items), maxEvents)], err
}

// maySteer is true if the API server will not say. It then decides when the request is made.
func (c *cluster) maySteer(ctx context.Context, w explain.Worker) bool {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Group: v1alpha1.GroupVersion.Group, Resource: "workerdeployments", Verb: "patch",
		Namespace: w.Namespace, Name: w.Name,
	}
	return c.Create(ctx, review) != nil || review.Status.Allowed
}

// Steer implements dashboard.Cluster.
func (d dashboardCluster) Steer(
	ctx context.Context, key types.NamespacedName, request steering.Request,
) dashboard.Answer {
	message, err := d.cluster.in(key.Namespace).steer(ctx, key.Name, request)
	if err != nil {
		return dashboard.Answer{Message: err.Error()}
	}
	return dashboard.Answer{Accepted: true, Message: message}
}

// steer returns a refusal as an error.
func (c *cluster) steer(ctx context.Context, name string, request steering.Request) (string, error) {
	const timeout = time.Minute
	w, err := c.worker(ctx, name)
	switch {
	case err != nil:
		return "", err
	case request.Verb == v1alpha1.VerbMove && w.Moving():
		return "", errors.New("another move is running")
	case request.Verb == v1alpha1.VerbMove && request.To != state.BuildID(w.Current()):
		return "", fmt.Errorf("version %s is not current any more", request.To)
	case request.Verb == v1alpha1.VerbPromote:
		request.Group = c.approverGroup(ctx, w)
	}
	_, answer, err := c.send(ctx, name, &request, timeout)
	switch {
	case err != nil:
		return "", err
	case !answer.Accepted:
		return "", errors.New(answer.Message)
	case !request.DryRun:
		return answer.Message, nil
	}
	counted, err := (&mover{cluster: c, name: name}).awaitEnd(ctx, answer.Value, timeout, "the dry run has not ended")
	switch {
	case err != nil:
		return "", err
	case counted.Phase != v1alpha1.MoveCompleted:
		return "", errors.New(counted.Message)
	case len(counted.Examples) > 0:
		return counted.Message + " For example: " + strings.Join(counted.Examples[:min(len(counted.Examples), 3)], ", "), nil
	}
	return counted.Message, nil
}
