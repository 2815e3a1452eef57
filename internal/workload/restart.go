package workload

import (
	"encoding/json"
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// A restart begins with a trial of one pod. The Deployment gets a new pod template, a surge of one, and a
// minReadySeconds that no pod reaches. The old ReplicaSet keeps its own minReadySeconds. So Kubernetes starts one new
// pod and then waits, and the old pods stay available. Putting the settings back lets the rolling update go on.

const (
	// AnnotationRestart is on a pod template. It has the time of the change that the pods were last restarted for.
	AnnotationRestart = "rollcall.dev/restarted-for-change-at"
	// annotationTrial is on a Deployment during a trial. It holds a Trial, as JSON.
	annotationTrial = "rollcall.dev/restart-trial"
)

// Trial has what a Deployment was like before a trial. It is a stored format.
type Trial struct {
	Since                   metav1.Time               `json:"since"`
	Strategy                appsv1.DeploymentStrategy `json:"strategy"`
	MinReadySeconds         int32                     `json:"minReadySeconds,omitempty"`
	ProgressDeadlineSeconds *int32                    `json:"progressDeadlineSeconds,omitempty"`
	// Restart and RestartedAt are the values of AnnotationRestart and AnnotationRestartedAt.
	Restart     string `json:"restart,omitempty"`
	RestartedAt string `json:"restartedAt,omitempty"`
}

// InTrial reports whether a Deployment, which may be nil, is trying one pod.
func InTrial(deployment *appsv1.Deployment) bool {
	return deployment != nil && deployment.Annotations[annotationTrial] != ""
}

// TrialOf is for a Deployment that is InTrial. If the annotation is damaged, the settings are Kubernetes' defaults.
func TrialOf(deployment *appsv1.Deployment) (trial Trial) {
	if json.Unmarshal([]byte(deployment.Annotations[annotationTrial]), &trial) != nil {
		return Trial{}
	}
	return trial
}

// BeginTrial returns a copy of a Deployment that starts one pod with this value of AnnotationRestart.
func BeginTrial(deployment *appsv1.Deployment, restart string, now time.Time) *appsv1.Deployment {
	to := deployment.DeepCopy()
	spec, annotations := &to.Spec, to.Spec.Template.Annotations
	trial := Trial{
		Strategy: spec.Strategy, MinReadySeconds: spec.MinReadySeconds,
		ProgressDeadlineSeconds: spec.ProgressDeadlineSeconds, Restart: annotations[AnnotationRestart],
	}
	if InTrial(deployment) {
		trial = TrialOf(deployment)
	}
	trial.Since, trial.RestartedAt = metav1.NewTime(now), annotations[AnnotationRestartedAt]
	text, _ := json.Marshal(trial) // It holds only plain data.
	metav1.SetMetaDataAnnotation(&to.ObjectMeta, annotationTrial, string(text))
	metav1.SetMetaDataAnnotation(&spec.Template.ObjectMeta, AnnotationRestart, restart)

	surge, unavailable := intstr.FromInt32(1), intstr.FromInt32(0)
	if !allowsSurge(trial.Strategy) {
		surge, unavailable = unavailable, surge
	}
	spec.Strategy = appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge, MaxUnavailable: &unavailable},
	}
	// The deadline must be above minReadySeconds, and its largest value means that there is none.
	spec.MinReadySeconds, spec.ProgressDeadlineSeconds = math.MaxInt32-1, ptr.To[int32](math.MaxInt32)
	return to
}

func allowsSurge(strategy appsv1.DeploymentStrategy) bool {
	if rolling := strategy.RollingUpdate; rolling != nil && rolling.MaxSurge != nil {
		surge, err := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, 1, true)
		return err != nil || surge > 0
	}
	return strategy.Type != appsv1.RecreateDeploymentStrategyType
}

// PassTrial returns a copy of a Deployment that replaces its other pods too.
func PassTrial(deployment *appsv1.Deployment) *appsv1.Deployment {
	to, trial := deployment.DeepCopy(), TrialOf(deployment)
	to.Spec.Strategy, to.Spec.MinReadySeconds = trial.Strategy, trial.MinReadySeconds
	to.Spec.ProgressDeadlineSeconds = trial.ProgressDeadlineSeconds
	delete(to.Annotations, annotationTrial)
	return to
}

// CancelTrial returns a copy of a Deployment that removes the new pod, and keeps the others.
func CancelTrial(deployment *appsv1.Deployment) *appsv1.Deployment {
	to := PassTrial(deployment)
	delete(to.Spec.Template.Annotations, AnnotationRestart)
	if before := TrialOf(deployment).Restart; before != "" {
		metav1.SetMetaDataAnnotation(&to.Spec.Template.ObjectMeta, AnnotationRestart, before)
	}
	return to
}

// KeepTrial copies the settings of a trial from a Deployment, if that is in one.
func KeepTrial(from *appsv1.Deployment, to *appsv1.DeploymentSpec) {
	if InTrial(from) {
		to.Strategy, to.MinReadySeconds = from.Spec.Strategy, from.Spec.MinReadySeconds
		to.ProgressDeadlineSeconds = from.Spec.ProgressDeadlineSeconds
	}
}
