package report

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/pkg/conditions"
)

// ConnectionConditions declares the conditions of a Connection.
var ConnectionConditions = conditions.Set{
	Parts:       []string{string(v1alpha1.ConditionConnectionHealthy)},
	ReadyReason: string(v1alpha1.ReasonConnectionHealthy),
}

// Probe is the result of one check of a Connection.
type Probe struct {
	Now time.Time
	// Err has lasted since FailingSince.
	Err          *state.Error
	FailingSince time.Time
	// Unused is set if no WorkerDeployment uses the Connection, so there was no Temporal namespace to check the
	// credentials with.
	Unused            bool
	UsesAPIKey        bool
	ServerVersion     string
	CertificateExpiry time.Time
	// MissingFeatures is valid if FeaturesKnown is set.
	MissingFeatures []v1alpha1.MissingFeature
	FeaturesKnown   bool
}

// ConnectionStatus returns the status to store for a Connection, and its events.
func ConnectionStatus(connection *v1alpha1.Connection, probe Probe) (v1alpha1.ConnectionStatus, []Event) {
	const (
		conditionType = v1alpha1.ConditionConnectionHealthy
		maxVersion    = 64
	)
	stored := connection.Status
	status := *stored.DeepCopy()
	wasHealthy := meta.IsStatusConditionTrue(stored.Conditions, string(conditionType))
	if wasHealthy && stored.ObservedGeneration == connection.Generation && probe.Err.Temporary() &&
		probe.Now.Sub(probe.FailingSince) < state.FailureGracePeriod {
		return status, nil
	}
	status.ObservedGeneration, status.CertificateExpiresAt = connection.Generation, timestamp(probe.CertificateExpiry)
	if probe.ServerVersion != "" || stored.ObservedGeneration != connection.Generation {
		status.ServerVersion = conditions.Clean(probe.ServerVersion, maxVersion)
	}
	if probe.FeaturesKnown || stored.ObservedGeneration != connection.Generation {
		status.MissingFeatures = probe.MissingFeatures
	}

	healthy := conditions.True(conditionType, v1alpha1.ReasonConnectionHealthy,
		fmt.Sprintf("Temporal answers at %s.", connection.Spec.HostPort))
	switch err := probe.Err; {
	case err != nil && probe.Unused && probe.UsesAPIKey && err.Kind == state.ErrorDenied:
		healthy = conditions.Unknown(conditionType, connectionReason(err), err.Message+
			". Temporal Cloud accepts a key only together with a namespace, so this may pass once a WorkerDeployment uses "+
			"the Connection.")
	case err != nil:
		healthy = conditions.False(conditionType, connectionReason(err), err.Message+".")
	}
	status.Conditions = ConnectionConditions.Derive(stored.Conditions, []metav1.Condition{healthy}, connection.Generation,
		probe.Now)

	var events eventList
	wasBroken := meta.IsStatusConditionFalse(stored.Conditions, string(conditionType))
	if len(conditions.Transitions(stored.Conditions, []metav1.Condition{healthy})) > 0 &&
		(healthy.Status == metav1.ConditionFalse || healthy.Status == metav1.ConditionTrue && wasBroken) {
		events.add(healthy.Status == metav1.ConditionFalse, v1alpha1.Reason(healthy.Reason), healthy.Message)
	}
	return status, events
}
