package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/internal/report"
)

// announce logs each transition and records it as an event. It creates the events itself, because
// client-go's recorders merge and drop those that come close together, and ours are never repeats.
func (c cluster) announce(ctx context.Context, object client.Object, events []report.Event) {
	logger := log.FromContext(ctx)
	for _, event := range events {
		eventType := corev1.EventTypeNormal
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		logger.Info(event.Message, "reason", event.Reason, "type", eventType)
		if err := c.createEvent(ctx, object, eventType, event); err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			logger.Error(err, "Cannot record the event", "reason", event.Reason)
		}
	}
}

func (c cluster) createEvent(ctx context.Context, object client.Object, eventType string, event report.Event) error {
	regarding, err := reference.GetReference(c.cached.Scheme(), object)
	if err != nil {
		return err
	}
	now := time.Now()
	return c.cached.Create(ctx, &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), Name: fmt.Sprintf("%.200s.%x", object.GetName(), now.UnixNano())},
		InvolvedObject:      *regarding,
		Type:                eventType,
		Reason:              string(event.Reason),
		Message:             event.Message,
		Source:              corev1.EventSource{Component: fieldManager},
		ReportingController: fieldManager,
		FirstTimestamp:      metav1.NewTime(now),
		LastTimestamp:       metav1.NewTime(now),
		Count:               1,
	})
}
