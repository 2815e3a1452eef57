package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Connection says how the controller and the workers reach a Temporal server.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="rollcall.dev/schema-revision=2"
// +kubebuilder:resource:shortName=tconn
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.spec.hostPort`
// +kubebuilder:printcolumn:name="Server",type=string,JSONPath=`.status.serverVersion`
// +kubebuilder:printcolumn:name="Certificate expires",type=string,JSONPath=`.status.certificateExpiresAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Connection struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec gives the server's address and the credentials.
	// +required
	Spec ConnectionSpec `json:"spec"`

	// Status says whether the server is reachable.
	// +kubebuilder:default={}
	// +optional
	Status ConnectionStatus `json:"status,omitzero"`
}

// ConnectionList is a list of Connections.
//
// +kubebuilder:object:root=true
type ConnectionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Connection `json:"items"`
}

// ConnectionSpec gives a Temporal server's address and credentials. A change of what the workers get starts a rolling
// update of the pods of every version that uses the connection.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.mutualTLSSecretRef) && has(self.apiKeySecretRef))",message="set mutualTLSSecretRef or apiKeySecretRef, not both"
// +kubebuilder:validation:XValidation:rule="!(has(self.mutualTLSSecretRef) && has(self.tls) && has(self.tls.caCertSecretRef))",message="tls.caCertSecretRef cannot be used with mutualTLSSecretRef; put ca.crt into the mutual TLS Secret"
// +kubebuilder:validation:XValidation:rule="!has(self.controllerCredentialRef) || !(has(self.mutualTLSSecretRef) || has(self.apiKeySecretRef) || has(self.tls))",message="controllerCredentialRef replaces mutualTLSSecretRef, apiKeySecretRef and tls; if those are for the workers, move them into workers"
// +kubebuilder:validation:XValidation:rule="!has(self.serviceAccountToken) || !(has(self.workers) && has(self.workers.apiKeySecretRef))",message="set serviceAccountToken or workers.apiKeySecretRef, not both"
type ConnectionSpec struct {
	// HostPort is the address of the server's frontend, such as temporal.example.com:7233 or
	// [2001:db8::1]:7233, or a gRPC target such as dns:///temporal-headless:7233.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('xds:')",message="xds:// targets are not supported; use HOST:PORT or dns:///HOST:PORT"
	// +kubebuilder:validation:XValidation:rule=`self.startsWith('xds:') || self.matches('^((dns|passthrough)://[^/ ]*/)?([A-Za-z0-9._-]+|[[][0-9A-Fa-f:.]+[]]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$')`,message="must be HOST:PORT with no https:// and no spaces, such as temporal.example.com:7233 or [2001:db8::1]:7233, or a gRPC target such as dns:///temporal-headless:7233"
	// +required
	HostPort string `json:"hostPort"`

	// MutualTLSSecretRef names a Secret with tls.crt and tls.key, and optionally ca.crt. The controller trusts
	// ca.crt in addition to the system's root certificates.
	// +optional
	MutualTLSSecretRef *SecretReference `json:"mutualTLSSecretRef,omitempty"`

	// APIKeySecretRef is the key of a Secret that holds an API key. It turns TLS on.
	// +optional
	APIKeySecretRef *corev1.SecretKeySelector `json:"apiKeySecretRef,omitempty"`

	// TLS says how to verify the server.
	// +optional
	TLS *ConnectionTLS `json:"tls,omitempty"`

	// ControllerCredentialRef names a credential that the administrator has given to the controller, in files. Workers
	// never get it.
	// +optional
	ControllerCredentialRef *CredentialReference `json:"controllerCredentialRef,omitempty"`

	// Workers gives the workers their own address and credentials. They then get none of the Secrets and TLS settings
	// above. An empty object gives them only hostPort.
	// +optional
	Workers *WorkerConnection `json:"workers,omitempty"`

	// ServiceAccountToken gives the workers a token of their pod's ServiceAccount, in place of an API key. The variable
	// TEMPORAL_API_KEY_FILE has its path. The controller does not use it.
	// +optional
	ServiceAccountToken *ServiceAccountToken `json:"serviceAccountToken,omitempty"`
}

// CredentialReference names one of the controller's credentials.
type CredentialReference struct {
	// Name is the name that the administrator gave it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +required
	Name string `json:"name"`
}

// WorkerConnection says how the workers reach Temporal, if that differs from how the controller does.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.mutualTLSSecretRef) && has(self.apiKeySecretRef))",message="set mutualTLSSecretRef or apiKeySecretRef, not both"
// +kubebuilder:validation:XValidation:rule="!(has(self.mutualTLSSecretRef) && has(self.tls) && has(self.tls.caCertSecretRef))",message="tls.caCertSecretRef cannot be used with mutualTLSSecretRef; put ca.crt into the mutual TLS Secret"
type WorkerConnection struct {
	// HostPort is the address for the workers, such as localhost:7233 for a sidecar. The default is spec.hostPort.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('xds:')",message="xds:// targets are not supported; use HOST:PORT or dns:///HOST:PORT"
	// +kubebuilder:validation:XValidation:rule=`self.startsWith('xds:') || self.matches('^((dns|passthrough)://[^/ ]*/)?([A-Za-z0-9._-]+|[[][0-9A-Fa-f:.]+[]]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$')`,message="must be HOST:PORT with no https:// and no spaces, such as temporal.example.com:7233 or [2001:db8::1]:7233, or a gRPC target such as dns:///temporal-headless:7233"
	// +optional
	HostPort string `json:"hostPort,omitempty"`

	// MutualTLSSecretRef names a Secret with the workers' tls.crt and tls.key.
	// +optional
	MutualTLSSecretRef *SecretReference `json:"mutualTLSSecretRef,omitempty"`

	// APIKeySecretRef is the key of a Secret that holds the workers' API key.
	// +optional
	APIKeySecretRef *corev1.SecretKeySelector `json:"apiKeySecretRef,omitempty"`

	// TLS says how the workers verify the server.
	// +optional
	TLS *ConnectionTLS `json:"tls,omitempty"`
}

// ServiceAccountToken describes a projected token, which the kubelet renews.
type ServiceAccountToken struct {
	// Audience is the audience that Temporal, or the proxy in front of it, expects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1000
	// +required
	Audience string `json:"audience"`

	// ExpirationSeconds is how long a token is valid. The default is 3600.
	// +kubebuilder:validation:Minimum=600
	// +kubebuilder:validation:Maximum=4294967296
	// +optional
	ExpirationSeconds *int64 `json:"expirationSeconds,omitempty"`
}

// ConnectionTLS says how to verify a server.
type ConnectionTLS struct {
	// ServerName is the name to expect in the server's certificate. It turns TLS on.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServerName string `json:"serverName,omitempty"`

	// CACertSecretRef names a Secret whose ca.crt signs the server's certificate. It turns TLS on.
	// +optional
	CACertSecretRef *SecretReference `json:"caCertSecretRef,omitempty"`
}

// SecretReference names a Secret in the namespace of the workers.
type SecretReference struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`
}

// ConnectionStatus says whether a server is reachable.
type ConnectionStatus struct {
	// ObservedGeneration is the generation that this status describes; -1 before the first reconcile.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and the conditions it is derived from.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ServerVersion is the version that the server last reported.
	// +optional
	ServerVersion string `json:"serverVersion,omitempty"`

	// MissingFeatures are what Rollcall cannot do with this server, because it is too old or has them turned off. They
	// are known once a WorkerDeployment uses the Connection.
	// +listType=atomic
	// +optional
	MissingFeatures []MissingFeature `json:"missingFeatures,omitempty"`

	// CertificateExpiresAt is when the client certificate expires.
	// +optional
	CertificateExpiresAt *metav1.Time `json:"certificateExpiresAt,omitempty"`
}

// MissingFeature is something that a Temporal server does not offer.
type MissingFeature struct {
	// Name is WorkerHeartbeats or ReportedProblems. Later releases may add names.
	Name string `json:"name"`

	// Message says what does not work without the feature, and how to get it.
	Message string `json:"message"`
}

// ClusterConnection is a Connection for all namespaces. Its Secrets are read from the namespace of each
// WorkerDeployment that uses it. It has no status: each WorkerDeployment reports its own connection health.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:metadata:annotations="rollcall.dev/schema-revision=2"
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.spec.hostPort`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterConnection struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec gives the server's address and the credentials.
	// +required
	Spec ConnectionSpec `json:"spec"`
}

// ClusterConnectionList is a list of ClusterConnections.
//
// +kubebuilder:object:root=true
type ClusterConnectionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterConnection `json:"items"`
}
