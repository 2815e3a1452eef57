package workload

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// These are the environment variables that the envconfig packages of the Temporal SDKs read.
const (
	envAddress    = "TEMPORAL_ADDRESS"
	envNamespace  = "TEMPORAL_NAMESPACE"
	envDeployment = "TEMPORAL_DEPLOYMENT_NAME"
	envBuildID    = "TEMPORAL_WORKER_BUILD_ID"
	envServerName = "TEMPORAL_TLS_SERVER_NAME"
	envTLS        = "TEMPORAL_TLS"
	envKeyPath    = "TEMPORAL_TLS_CLIENT_KEY_PATH"
	envCertPath   = "TEMPORAL_TLS_CLIENT_CERT_PATH"
	envAPIKey     = "TEMPORAL_API_KEY"
	envCAPath     = "TEMPORAL_TLS_SERVER_CA_CERT_PATH"
)

// envTokenPath is read by the worker's own code.
const envTokenPath = "TEMPORAL_API_KEY_FILE"

var (
	identityVariables = []string{envAddress, envNamespace, envDeployment, envBuildID}
	securityVariables = []string{envServerName, envTLS, envKeyPath, envCertPath, envAPIKey, envCAPath, envTokenPath}

	certificateMount = corev1.VolumeMount{Name: "temporal-tls", MountPath: "/etc/temporal/tls"}
	caMount          = corev1.VolumeMount{Name: "temporal-tls-ca", MountPath: "/etc/temporal/tls-ca"}
	tokenMount       = corev1.VolumeMount{Name: "temporal-token", MountPath: "/etc/temporal/token", ReadOnly: true}
	// mountsByVariable has each mount, by the variable that is injected with it.
	mountsByVariable = map[string]corev1.VolumeMount{
		envCertPath: certificateMount, envCAPath: caMount, envTokenPath: tokenMount,
	}
)

// ForWorkers returns a Connection with only what the workers get.
func ForWorkers(connection v1alpha1.ConnectionSpec) v1alpha1.ConnectionSpec {
	if own := connection.Workers; own != nil {
		connection.HostPort, connection.TLS = cmp.Or(own.HostPort, connection.HostPort), own.TLS
		connection.MutualTLSSecretRef, connection.APIKeySecretRef = own.MutualTLSSecretRef, own.APIKeySecretRef
	}
	if connection.ServiceAccountToken != nil {
		connection.APIKeySecretRef = nil
	}
	connection.Workers, connection.ControllerCredentialRef = nil, nil
	return connection
}

// injection is what a Connection adds to a pod template.
type injection struct {
	env     []corev1.EnvVar
	mounts  []corev1.VolumeMount
	volumes []corev1.Volume
}

func (w Worker) injection(build BuildID, connection v1alpha1.ConnectionSpec) injection {
	var in injection
	connection = ForWorkers(connection)
	in.set(envAddress, connection.HostPort)
	in.set(envNamespace, w.TemporalNamespace)
	in.set(envDeployment, w.TemporalName())
	in.set(envBuildID, string(build))
	if tls := connection.TLS; tls != nil && tls.ServerName != "" {
		in.set(envServerName, tls.ServerName)
	}
	if secret := connection.MutualTLSSecretRef; secret != nil {
		in.set(envTLS, "true")
		in.set(envKeyPath, certificateMount.MountPath+"/tls.key")
		in.set(envCertPath, certificateMount.MountPath+"/tls.crt")
		in.mount(certificateMount, secretVolume(secret.Name))
	}
	if key := connection.APIKeySecretRef; key != nil {
		in.env = append(in.env, corev1.EnvVar{Name: envAPIKey, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key.DeepCopy()}})
	}
	if tls := connection.TLS; tls != nil && tls.CACertSecretRef != nil {
		in.set(envTLS, "true")
		in.set(envCAPath, caMount.MountPath+"/ca.crt")
		in.mount(caMount, secretVolume(tls.CACertSecretRef.Name))
	}
	if token := connection.ServiceAccountToken; token != nil {
		in.set(envTokenPath, tokenMount.MountPath+"/token")
		in.mount(tokenMount, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
				Audience: token.Audience, ExpirationSeconds: new(lifetimeOf(token)), Path: "token",
			}}},
		}})
	}
	return in
}

func secretVolume(name string) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}
}

func lifetimeOf(token *v1alpha1.ServiceAccountToken) (seconds int64) {
	return ptr.Deref(token.ExpirationSeconds, 3600)
}

func (in *injection) set(name, value string) {
	in.env = append(in.env, corev1.EnvVar{Name: name, Value: value})
}

func (in *injection) mount(mount corev1.VolumeMount, from corev1.VolumeSource) {
	in.mounts = append(in.mounts, mount)
	in.volumes = append(in.volumes, corev1.Volume{Name: mount.Name, VolumeSource: from})
}

// connect adds the Connection's variables and volumes to a template. It appends a variable even if the user has
// set one of the same name, because Kubernetes uses the last value.
func (w Worker) connect(template *corev1.PodTemplateSpec, build BuildID, connection v1alpha1.ConnectionSpec) {
	in := w.injection(build, connection)
	for i := range template.Spec.Containers {
		container := &template.Spec.Containers[i]
		container.Env = append(container.Env, in.env...)
		container.VolumeMounts = append(container.VolumeMounts, in.mounts...)
	}
	template.Spec.Volumes = append(template.Spec.Volumes, in.volumes...)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, AnnotationConnectionHash, connectionHash(connection))
}

// AddConnectionVolumes adds an empty volume for each that some Connection could add.
func AddConnectionVolumes(pod *corev1.PodSpec) {
	for _, name := range []string{certificateMount.Name, caMount.Name, tokenMount.Name} {
		if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name})
		}
	}
}

// Overridden returns the indexes of a container's own variables that get another value from Rollcall.
func (w Worker) Overridden(env []corev1.EnvVar, build BuildID, connection v1alpha1.ConnectionSpec) (indexes []int) {
	injected := w.injection(build, connection).env
	for i, own := range env {
		if ours := findVariable(injected, own.Name); ours != nil && !reflect.DeepEqual(own, *ours) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Reconnect updates the template of an existing Deployment to use another connection. It replaces only what
// Rollcall injected, so manual edits and sidecars that a webhook added are kept.
func (w Worker) Reconnect(template *corev1.PodTemplateSpec, build BuildID, connection v1alpha1.ConnectionSpec) {
	in := w.injection(build, connection)
	for i := range template.Spec.Containers {
		container := &template.Spec.Containers[i]
		start, end, found := injectedRange(container.Env)
		if !found {
			continue
		}
		for variable, mount := range mountsByVariable {
			if findVariable(container.Env[start:end], variable) == nil {
				continue
			}
			container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
				return m.Name == mount.Name
			})
			template.Spec.Volumes = slices.DeleteFunc(template.Spec.Volumes, func(v corev1.Volume) bool {
				return v.Name == mount.Name
			})
		}
		container.Env = slices.Replace(container.Env, start, end, in.env...)
		container.VolumeMounts = append(container.VolumeMounts, in.mounts...)
	}
	template.Spec.Volumes = append(template.Spec.Volumes, in.volumes...)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, AnnotationConnectionHash, connectionHash(connection))
}

// Connected reports whether the template of an existing Deployment was rendered for this connection.
func Connected(template *corev1.PodTemplateSpec, connection v1alpha1.ConnectionSpec) bool {
	connection = ForWorkers(connection)
	if template.Annotations[AnnotationConnectionHash] != connectionHash(connection) {
		return false
	}
	// The hash includes the name of a Secret, but not whether the Secret holds a certificate or an API key, nor
	// which key is read from it. Compare those separately.
	for _, container := range template.Spec.Containers {
		start, end, found := injectedRange(container.Env)
		if !found {
			continue
		}
		if (findVariable(container.Env[start:end], envCertPath) != nil) != (connection.MutualTLSSecretRef != nil) {
			return false
		}
		have, want := findVariable(container.Env[start:end], envAPIKey), connection.APIKeySecretRef
		if have == nil || want == nil {
			return have == nil && want == nil
		}
		if from := have.ValueFrom; from != nil && from.SecretKeyRef != nil {
			return from.SecretKeyRef.Key == want.Key
		}
	}
	return true
}

// injectedRange finds the variables that Rollcall injected: the last sequence of identityVariables, and any
// securityVariables that directly follow it.
func injectedRange(env []corev1.EnvVar) (start, end int, found bool) {
	named := func(v corev1.EnvVar, name string) bool { return v.Name == name }
	for end = len(env); end >= len(identityVariables); end-- {
		start = end - len(identityVariables)
		if slices.EqualFunc(env[start:end], identityVariables, named) {
			for end < len(env) && slices.Contains(securityVariables, env[end].Name) {
				end++
			}
			return start, end, true
		}
	}
	return 0, 0, false
}

func findVariable(env []corev1.EnvVar, name string) *corev1.EnvVar {
	if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return &env[i]
	}
	return nil
}

func connectionHash(connection v1alpha1.ConnectionSpec) string {
	connection = ForWorkers(connection)
	text := connection.HostPort
	if tls := connection.TLS; tls != nil {
		text += tls.ServerName
		if tls.CACertSecretRef != nil {
			text += tls.CACertSecretRef.Name
		}
	}
	if secret := connection.MutualTLSSecretRef; secret != nil {
		text += secret.Name
	}
	if key := connection.APIKeySecretRef; key != nil {
		text += key.Name
	}
	if token := connection.ServiceAccountToken; token != nil {
		text += fmt.Sprintf(" token %q %d", token.Audience, lifetimeOf(token))
	}
	return digest(text)
}
