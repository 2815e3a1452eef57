package state

import (
	"fmt"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// ConnectionRef names a Connection or a ClusterConnection.
type ConnectionRef struct {
	Name    string `json:"name"`
	Cluster bool   `json:"cluster,omitempty"`
}

const clusterConnectionKind = "ClusterConnection"

// ParseConnectionRef reads both forms of spec.workerOptions.connectionRef.
func ParseConnectionRef(ref v1alpha1.ConnectionReference) ConnectionRef {
	if ref.ObjectRef != nil {
		return ConnectionRef{ref.ObjectRef.Name, ref.ObjectRef.Kind == clusterConnectionKind}
	}
	return ConnectionRef{Name: ref.Name}
}

// Reference returns the ref in the form of the API.
func (r ConnectionRef) Reference() *v1alpha1.ConnectionReference {
	if !r.Cluster {
		return &v1alpha1.ConnectionReference{Name: r.Name}
	}
	return &v1alpha1.ConnectionReference{ObjectRef: &v1alpha1.ConnectionObjectReference{
		APIGroup: v1alpha1.GroupVersion.Group, Kind: clusterConnectionKind, Name: r.Name,
	}}
}

// Kind is Connection or ClusterConnection.
func (r ConnectionRef) Kind() string {
	if r.Cluster {
		return clusterConnectionKind
	}
	return "Connection"
}

func (r ConnectionRef) String() string { return fmt.Sprintf("%s %q", r.Kind(), r.Name) }

// CauseOfRoutingError returns the object to look at when the routing cannot be read. That is a Secret if the error is
// about the credentials, and otherwise the Connection.
func (s *Snapshot) CauseOfRoutingError() *v1alpha1.HoldObject {
	ref, secret := s.Spec.Connection, ""
	switch err, spec := s.Routing.Err, s.Connections[ref].Value; {
	case err == nil:
		return nil
	case err.Kind == ErrorDenied && spec.APIKeySecretRef != nil:
		secret = spec.APIKeySecretRef.Name
	case err.Kind == ErrorDenied && spec.MutualTLSSecretRef != nil:
		secret = spec.MutualTLSSecretRef.Name
	default:
		secret = err.Secret
	}
	if secret != "" {
		return &v1alpha1.HoldObject{APIVersion: "v1", Kind: "Secret", Name: secret}
	}
	return &v1alpha1.HoldObject{APIVersion: v1alpha1.GroupVersion.String(), Kind: ref.Kind(), Name: ref.Name}
}
