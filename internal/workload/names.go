// Package workload computes build IDs and names, and renders the children of a WorkerDeployment.
//
// The package does no I/O. All of its results are a compatibility contract: a different hash or name for the
// same manifest would restart every worker pod. testdata/vectors holds the expected results.
package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The labels and annotations on the objects that a WorkerDeployment creates.
const (
	LabelName                = "temporal.io/deployment-name"
	LabelBuildID             = "temporal.io/build-id"
	LabelGroup               = "temporal.io/worker-group"
	AnnotationTemplateHash   = "temporal.io/pod-template-spec-hash"
	AnnotationConnectionHash = "temporal.io/connection-spec-hash"
)

// AnnotationRecord holds the controller's stored state for a version. The annotation is on the version's
// ControllerRevision, or on the version's Deployments while no WorkerDeployment owns them.
const AnnotationRecord = "rollcall.dev/record"

// AnnotationRestartedAt is on a pod template. "kubectl rollout restart" and "rollcall restart" set it to the time.
const AnnotationRestartedAt = "kubectl.kubernetes.io/restartedAt"

// BuildOf returns the build ID of the version that a child object belongs to.
func BuildOf(child metav1.Object) BuildID { return BuildID(identityLabels(child)[LabelBuildID]) }

// GroupOf returns the worker group that a child object belongs to.
func GroupOf(child metav1.Object) GroupName { return GroupName(identityLabels(child)[LabelGroup]) }

// identityLabels returns the labels that identify a child object. For a Deployment it prefers the selector,
// because a selector is immutable and labels are not.
func identityLabels(child metav1.Object) map[string]string {
	deployment, ok := child.(*appsv1.Deployment)
	if ok && deployment.Spec.Selector != nil && deployment.Spec.Selector.MatchLabels[LabelBuildID] != "" {
		return deployment.Spec.Selector.MatchLabels
	}
	return child.GetLabels()
}

// Worker identifies a WorkerDeployment, in Kubernetes and in Temporal.
type Worker struct {
	Namespace         string
	Name              string
	UID               types.UID
	TemporalNamespace string
}

// TemporalName is the name of the worker deployment in Temporal.
func (w Worker) TemporalName() string { return w.Namespace + "/" + w.Name }

// Labels are the labels that all children of w share.
func (w Worker) Labels() map[string]string {
	return map[string]string{LabelName: dnsLabel(w.Name)}
}

// Selector selects the pods of one group of one version. If group is empty, it selects all pods of the version.
func (w Worker) Selector(build BuildID, group GroupName) map[string]string {
	selector := w.Labels()
	selector[LabelBuildID] = string(build)
	if group != "" {
		selector[LabelGroup] = string(group)
	}
	return selector
}

// DeploymentName returns the default name of a group's Deployment.
func (w Worker) DeploymentName(build BuildID, group GroupName) string {
	if group != "" {
		return hashedName(fmt.Sprintf("%s-%s-%s", w.Name, group, build), fmt.Sprintf("%s/%s/%s", w.Name, group, build))
	}
	name := w.Name + "-" + string(build)
	if len(name) > 47 {
		name = truncate(w.Name, 10) + "-" + truncate(string(build), 10) + "-" + truncate(digest(name), 10)
	}
	return dnsLabel(name)
}

// AlternateDeploymentName returns the name to use when another Deployment already has the default name. For
// example, the build IDs 2.4.0 and 2-4-0 give the same default name.
func (w Worker) AlternateDeploymentName(build BuildID, group GroupName) string {
	return hashedName(w.Name+"-"+string(build), fmt.Sprintf("%s/%s/%s/alternate", w.Name, group, build))
}

// CopyName returns the name of the resource that a WorkerResourceTemplate renders for one group of one version.
func (w Worker) CopyName(template string, build BuildID, group GroupName) string {
	parts := []string{w.Name, template, string(group), string(build)}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return hashedName(strings.Join(parts, "-"), strings.Join(parts, ""))
}

// RevisionName is the name of the ControllerRevision that holds content for a version.
func (w Worker) RevisionName(build BuildID, content []byte) string {
	return hashedName(w.Name+"-"+string(build), w.Name+"/"+string(build)+"/"+string(content))
}

// GateID is the workflow ID of a version's gate on one task queue.
func (w Worker) GateID(build BuildID, queue string) string {
	return "test-" + w.TemporalName() + ":" + string(build) + "-" + queue
}

// StepGateID is like GateID, for the gate of the step with this percentage. An object's name has no slash, so this is
// never the GateID of another object.
func (w Worker) StepGateID(build BuildID, percentage int, queue string) string {
	return fmt.Sprintf("test-%s/step-%d:%s-%s", w.TemporalName(), percentage, build, queue)
}

var stepInGateID = regexp.MustCompile(`^(test-[^/:]+/[^/:]+)/step-[1-9][0-9]?:`)

// WithoutStep turns a StepGateID into the GateID of the same version and queue. It returns any other ID as it is.
func WithoutStep(workflowID string) string { return stepInGateID.ReplaceAllString(workflowID, "$1:") }

// IsObjectName reports whether a ConfigMap or a Secret can have this name.
func IsObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func hashedName(readable, unique string) string {
	return strings.TrimRight(truncate(dnsLabel(readable), 38), "-") + "-" + truncate(digest(unique), 8)
}

var invalidDNSLabelChars = regexp.MustCompile(`[^A-Za-z0-9-]+`)

func dnsLabel(s string) string {
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
		return s // Skip the regexp in the common case: this runs for every child in every reconcile.
	}
	return strings.ToLower(invalidDNSLabelChars.ReplaceAllString(s, "-"))
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

func truncate(s string, length int) string { return s[:min(len(s), length)] }
