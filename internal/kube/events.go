package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/state"
)

// RecordEvents logs each event, and creates it in Kubernetes. It does not use client-go's recorders. Those merge or
// drop events that come close together, and none of ours is a repeat.
func (c Client) RecordEvents(ctx context.Context, object client.Object, events ...report.Event) {
	logger := log.FromContext(ctx)
	for _, event := range events {
		eventType := corev1.EventTypeNormal
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		logger.Info(event.Message, "reason", event.Reason, "type", eventType)
		err := c.createEvent(ctx, object, eventType, event)
		if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			logger.Error(err, "Cannot record the event", "reason", event.Reason)
		}
	}
}

func (c Client) createEvent(ctx context.Context, object client.Object, eventType string, event report.Event) error {
	regarding, err := reference.GetReference(c.Cached.Scheme(), object)
	if err != nil {
		return err
	}
	var annotations map[string]string
	if event.Resize != (state.Resize{}) {
		resize, _ := json.Marshal(event.Resize) // It holds only plain data.
		annotations = map[string]string{state.AnnotationResize: string(resize)}
	}
	now := metav1.Now()
	return c.Cached.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   cmp.Or(object.GetNamespace(), metav1.NamespaceDefault),
			Name:        fmt.Sprintf("%.200s.%x", object.GetName(), now.UnixNano()),
			Annotations: annotations,
		},
		InvolvedObject:      *regarding,
		Type:                eventType,
		Reason:              string(event.Reason),
		Message:             event.Message,
		Source:              corev1.EventSource{Component: FieldManager},
		ReportingController: FieldManager,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
	})
}
