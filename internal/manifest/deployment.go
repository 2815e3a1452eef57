package manifest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// CheckDeployment finds the common mistakes for which the API server refuses a Deployment, or the kubelet its images.
// The API server's own validation is not a library, so only a dry run on a cluster finds them all.
func CheckDeployment(deployment *appsv1.Deployment) []Problem {
	var c deploymentChecker
	spec, path := &deployment.Spec, field.NewPath("spec")
	c.add(metavalidation.ValidateLabels(deployment.Labels, field.NewPath("metadata", "labels"))...)
	c.oneOf(path.Child("strategy", "type"), string(spec.Strategy.Type), "RollingUpdate", "Recreate")
	c.require(spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType || spec.Strategy.RollingUpdate == nil,
		path.Child("strategy", "rollingUpdate"), "must not be set with the type Recreate")
	c.require(spec.ProgressDeadlineSeconds == nil || *spec.ProgressDeadlineSeconds > spec.MinReadySeconds,
		path.Child("progressDeadlineSeconds"), "must be greater than minReadySeconds")
	metadata := path.Child("template", "metadata")
	c.add(metavalidation.ValidateLabels(spec.Template.Labels, metadata.Child("labels"))...)
	c.add(apivalidation.ValidateAnnotations(spec.Template.Annotations, metadata.Child("annotations"))...)
	c.pod(&spec.Template.Spec, path.Child("template", "spec"))
	return c.problems
}

type deploymentChecker struct{ problems []Problem }

func (c *deploymentChecker) add(errs ...*field.Error) {
	for _, e := range errs {
		c.problems = append(c.problems, Problem{Field: e.Field, Detail: fmt.Sprintf("%.300s", e.ErrorBody())})
	}
}

func (c *deploymentChecker) require(ok bool, path *field.Path, format string, args ...any) {
	if !ok {
		c.problems = append(c.problems, Problem{Field: path.String(), Detail: fmt.Sprintf(format, args...)})
	}
}

// format takes the result of a function of the package validation.
func (c *deploymentChecker) format(path *field.Path, wrong []string) {
	if len(wrong) > 0 {
		c.require(false, path, "%s", wrong[0])
	}
}

// oneOf accepts an empty value, for which the API server has a default.
func (c *deploymentChecker) oneOf(path *field.Path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		c.add(field.NotSupported(path, value, allowed))
	}
}

func (c *deploymentChecker) unique(path *field.Path, value string, seen sets.Set[string]) {
	c.require(!seen.Has(value), path, "%.100q is used twice", value)
	seen.Insert(value)
}

func (c *deploymentChecker) pod(pod *corev1.PodSpec, path *field.Path) {
	c.oneOf(path.Child("restartPolicy"), string(pod.RestartPolicy), "Always")
	c.oneOf(path.Child("dnsPolicy"), string(pod.DNSPolicy), "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
	c.require(pod.ActiveDeadlineSeconds == nil, path.Child("activeDeadlineSeconds"), "must not be set in a Deployment")
	c.require(len(pod.EphemeralContainers) == 0, path.Child("ephemeralContainers"), "must not be set in a Deployment")
	c.add(metavalidation.ValidateLabels(pod.NodeSelector, path.Child("nodeSelector"))...)
	if pod.ServiceAccountName != "" {
		c.format(path.Child("serviceAccountName"), validation.IsDNS1123Subdomain(pod.ServiceAccountName))
	}
	for i, toleration := range pod.Tolerations {
		c.oneOf(path.Child("tolerations").Index(i).Child("effect"), string(toleration.Effect),
			"NoSchedule", "PreferNoSchedule", "NoExecute")
	}
	volumes, names := sets.New[string](), sets.New[string]()
	for i, volume := range pod.Volumes {
		path := path.Child("volumes").Index(i)
		c.format(path.Child("name"), validation.IsDNS1123Label(volume.Name))
		c.unique(path.Child("name"), volume.Name, volumes)
		c.require(countSet(volume.VolumeSource) <= 1, path, "must have only one source")
	}
	for i := range pod.Containers {
		c.container(&pod.Containers[i], path.Child("containers").Index(i), names, volumes)
	}
	for i := range pod.InitContainers {
		c.container(&pod.InitContainers[i], path.Child("initContainers").Index(i), names, volumes)
	}
}

func (c *deploymentChecker) container(container *corev1.Container, path *field.Path, names, volumes sets.Set[string]) {
	c.format(path.Child("name"), validation.IsDNS1123Label(container.Name))
	c.unique(path.Child("name"), container.Name, names)
	_, err := reference.ParseNormalizedNamed(container.Image)
	c.require(err == nil, path.Child("image"), "%.200q is not a valid image reference, such as example.com/orders:v1",
		container.Image)
	c.oneOf(path.Child("imagePullPolicy"), string(container.ImagePullPolicy), "Always", "IfNotPresent", "Never")
	mountPaths, portNames := sets.New[string](), sets.New[string]()
	for i, mount := range container.VolumeMounts {
		path := path.Child("volumeMounts").Index(i)
		c.require(volumes.Has(mount.Name), path.Child("name"), "the pod has no volume %.100q; add it to volumes", mount.Name)
		c.unique(path.Child("mountPath"), mount.MountPath, mountPaths)
	}
	for i, port := range container.Ports {
		path := path.Child("ports").Index(i)
		c.format(path.Child("containerPort"), validation.IsValidPortNum(int(port.ContainerPort)))
		c.oneOf(path.Child("protocol"), string(port.Protocol), "TCP", "UDP", "SCTP")
		if port.Name != "" {
			c.format(path.Child("name"), validation.IsValidPortName(port.Name))
			c.unique(path.Child("name"), port.Name, portNames)
		}
	}
	for i, variable := range container.Env {
		path := path.Child("env").Index(i)
		c.format(path.Child("name"), validation.IsRelaxedEnvVarName(variable.Name))
		c.require(variable.ValueFrom == nil || variable.Value == "" && countSet(*variable.ValueFrom) == 1,
			path.Child("valueFrom"), "must have exactly one source, and no value beside it")
	}
	for _, name := range sets.List(sets.KeySet(container.Resources.Limits)) {
		request, limit := container.Resources.Requests[name], container.Resources.Limits[name]
		c.require(request.Cmp(limit) <= 0, path.Child("resources", "requests"), "%s must not be above its limit", name)
	}
	c.probe(container.LivenessProbe, path.Child("livenessProbe"))
	c.probe(container.ReadinessProbe, path.Child("readinessProbe"))
	c.probe(container.StartupProbe, path.Child("startupProbe"))
}

func (c *deploymentChecker) probe(probe *corev1.Probe, path *field.Path) {
	c.require(probe == nil || countSet(probe.ProbeHandler) == 1, path,
		"must have exactly one of exec, grpc, httpGet and tcpSocket")
}

// countSet returns how many of a union's members are set.
func countSet[Union corev1.VolumeSource | corev1.EnvVarSource | corev1.ProbeHandler](union Union) (count int) {
	for _, member := range reflect.ValueOf(union).Fields() {
		if !member.IsZero() {
			count++
		}
	}
	return count
}
