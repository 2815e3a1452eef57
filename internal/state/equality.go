package state

import (
	"crypto/sha256"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/conversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Semantic is like equality.Semantic, but it compares quantities by their canonical text. Comparing their values takes
// time that grows with the exponent, and anybody who can edit a Deployment can choose the exponent.
var Semantic = func() conversion.Equalities {
	equalities := conversion.Equalities{Equalities: maps.Clone(equality.Semantic.Equalities)}
	utilruntime.Must(equalities.AddFunc(func(a, b resource.Quantity) bool { return a.String() == b.String() }))
	return equalities
}()

// SettingsChange returns a hash of the difference between two Deployments in their labels and their spec. It ignores
// the pod template, the selector and the replicas. It is empty if there is no difference.
func SettingsChange(from, to *appsv1.Deployment) string {
	settings := func(deployment *appsv1.Deployment) string {
		spec := deployment.Spec
		spec.Replicas, spec.Selector, spec.Template = nil, nil, corev1.PodTemplateSpec{}
		return fmt.Sprint(deployment.Labels, spec.String())
	}
	if before, after := settings(from), settings(to); before != after {
		return fmt.Sprintf("%.8x", sha256.Sum256([]byte(before+after)))
	}
	return ""
}
