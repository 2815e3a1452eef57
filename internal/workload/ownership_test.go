package workload_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestRelationToDeployment(t *testing.T) {
	ours := workload.Worker{Namespace: "shop", Name: "orders", UID: "now", TemporalNamespace: "default"}
	of := func(change func(*workload.Worker)) *appsv1.Deployment {
		worker := ours
		change(&worker)
		pod := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "worker"}}}}
		return worker.Render("v1", workload.Group{Spec: appsv1.DeploymentSpec{Template: pod}}, v1alpha1.ConnectionSpec{})
	}
	same, earlier := func(*workload.Worker) {}, func(w *workload.Worker) { w.UID = "before" }
	elsewhere := func(w *workload.Worker) { w.UID, w.TemporalNamespace = "before", "other" }
	restored := func(w *workload.Worker) { w.Namespace = "staging" }
	asIs, orphaned := func(*appsv1.Deployment) {}, func(d *appsv1.Deployment) { d.OwnerReferences = nil }
	oldKind := func(d *appsv1.Deployment) { d.OwnerReferences[0].Kind = workload.OldKind }
	otherKind := func(d *appsv1.Deployment) { d.OwnerReferences[0].Kind = "Rollout" }
	onlyLabels := func(d *appsv1.Deployment) { d.OwnerReferences, d.Spec.Template = nil, corev1.PodTemplateSpec{} }
	ourLabels := func(d *appsv1.Deployment) { d.Labels = ours.Selector("v1", "") }
	for name, c := range map[string]struct {
		of   func(*workload.Worker)
		edit func(*appsv1.Deployment)
		want workload.Relation
	}{
		"our own":                          {same, asIs, workload.Managed},
		"our own, without its labels":      {same, func(d *appsv1.Deployment) { d.Labels = nil }, workload.Managed},
		"an earlier object's":              {earlier, asIs, workload.Managed},
		"one of the old kind's":            {earlier, oldKind, workload.Managed},
		"an orphan":                        {earlier, orphaned, workload.Managed},
		"one that has only our labels":     {same, onlyLabels, workload.Unrelated},
		"another controller's":             {earlier, otherKind, workload.Unrelated},
		"another worker's, with our label": {func(w *workload.Worker) { w.Name = "mail" }, ourLabels, workload.Unrelated},
		"of another Temporal namespace":    {elsewhere, orphaned, workload.Unmanaged},
		"restored from another namespace":  {restored, orphaned, workload.Unmanaged},
	} {
		deployment := of(c.of)
		if c.edit(deployment); ours.RelationTo(deployment) != c.want {
			t.Errorf("%s: got %v, want %v", name, ours.RelationTo(deployment), c.want)
		}
	}
}

func TestRequiredSources(t *testing.T) {
	var pod corev1.PodSpec
	if err := yaml.UnmarshalStrict([]byte(`
volumes:
- {name: a, configMap: {name: files, items: [{key: one, path: p}]}}
- {name: b, secret: {secretName: maybe, optional: true}}
- {name: c, projected: {sources: [{secret: {name: projected}}]}}
initContainers:
- {name: init, envFrom: [{secretRef: {name: all}}, {configMapRef: {name: maybe, optional: true}}]}
containers:
- name: worker
  env:
  - {name: A, valueFrom: {secretKeyRef: {name: database, key: password}}}
  - {name: B, valueFrom: {secretKeyRef: {name: database, key: password}}}
  - {name: C, value: plain}`), &pod); err != nil {
		t.Fatal(err)
	}
	const want = `[ConfigMap "files" key "one" of ConfigMap "files" Secret "all" ` +
		`key "password" of Secret "database" Secret "projected"]`
	if got := fmt.Sprint(workload.RequiredSources(&pod)); got != want {
		t.Errorf("got %s", got)
	}
}
