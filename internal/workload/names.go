// Package workload computes build IDs and names, and renders the children of a WorkerDeployment.
//
// It is pure. Everything in it is a compatibility contract: a different hash or name for the same
// manifest would restart a fleet. testdata/vectors holds the expected results.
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
)

// The labels and annotations on what a WorkerDeployment creates.
const (
	LabelName                = "temporal.io/deployment-name"
	LabelBuildID             = "temporal.io/build-id"
	LabelGroup               = "temporal.io/worker-group"
	AnnotationTemplateHash   = "temporal.io/pod-template-spec-hash"
	AnnotationConnectionHash = "temporal.io/connection-spec-hash"
)

// AnnotationRecord holds what is remembered about a version. It is on the version's ControllerRevision, or
// on its Deployments while they have no WorkerDeployment.
const AnnotationRecord = "rollcall.dev/record"

// BuildOf is the version that a child belongs to.
func BuildOf(child metav1.Object) BuildID { return BuildID(identityOf(child)[LabelBuildID]) }

// GroupOf is the group that a child belongs to.
func GroupOf(child metav1.Object) GroupName { return GroupName(identityOf(child)[LabelGroup]) }

// identityOf goes by a Deployment's selector, which nobody can change, and by the labels of all else.
func identityOf(child metav1.Object) map[string]string {
	if deployment, ok := child.(*appsv1.Deployment); ok && deployment.Spec.Selector != nil && deployment.Spec.Selector.MatchLabels[LabelBuildID] != "" {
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

// Selector selects the pods of one group of one version; with no group, of the whole version.
func (w Worker) Selector(build BuildID, group GroupName) map[string]string {
	selector := w.Labels()
	selector[LabelBuildID] = string(build)
	if group != "" {
		selector[LabelGroup] = string(group)
	}
	return selector
}

// DeploymentName is the usual name of a group's Deployment.
func (w Worker) DeploymentName(build BuildID, group GroupName) string {
	if group != "" {
		return hashedName(fmt.Sprintf("%s-%s-%s", w.Name, group, build), fmt.Sprintf("%s/%s/%s", w.Name, group, build))
	}
	name := w.Name + "-" + string(build)
	if len(name) > 47 {
		name = cut(w.Name, 10) + "-" + cut(string(build), 10) + "-" + cut(digest(name), 10)
	}
	return dnsLabel(name)
}

// AlternateDeploymentName is the name to use where another Deployment has the usual one, as the
// build IDs 2.4.0 and 2-4-0 would cause.
func (w Worker) AlternateDeploymentName(build BuildID, group GroupName) string {
	return hashedName(w.Name+"-"+string(build), fmt.Sprintf("%s/%s/%s/alternate", w.Name, group, build))
}

// CopyName is the name of a template's copy for one group of one version.
func (w Worker) CopyName(template string, build BuildID, group GroupName) string {
	parts := slices.DeleteFunc([]string{w.Name, template, string(group), string(build)}, func(part string) bool { return part == "" })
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

func hashedName(readable, unique string) string {
	return strings.TrimRight(cut(dnsLabel(readable), 38), "-") + "-" + cut(digest(unique), 8)
}

var outsideDNSLabel = regexp.MustCompile(`[^A-Za-z0-9-]+`)

func dnsLabel(s string) string {
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
		return s // That is nearly always so, and this is asked for each child in each pass.
	}
	return strings.ToLower(outsideDNSLabel.ReplaceAllString(s, "-"))
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

func cut(s string, length int) string { return s[:min(len(s), length)] }
