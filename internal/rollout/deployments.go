package rollout

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// runTarget gives the target the Deployments that the spec describes.
func (d *decision) runTarget() {
	v, connection := d.target, d.Connections[d.Spec.Connection]
	record := d.record(v)
	record.RetiredAt = metav1.MicroTime{}
	if v.TemplateErr != nil {
		d.plan.Complete = false
		d.hold(HoldInvalid, "The API server refuses the pod template: %v.", v.TemplateErr)
		return
	}
	if connection.Present() {
		record.Connection = d.Spec.Connection
	}
	if d.holdForVersionLimit() {
		return
	}
	for _, group := range d.Spec.Groups {
		g := v.Include(group.Name)
		replicas := d.replicas(v, g, RoleTarget)
		switch {
		case g.Live():
			d.update(v, g, d.asSpecified(g, group, connection))
			d.scale(v, g, replicas)
		case g.Deployment == nil && connection.Present():
			d.create(v, g, d.Spec.Worker.Render(v.Build, group, connection.Value), replicas)
		}
	}
	d.recordLabels()
	d.recordJoinedGroups()
	d.removeGroups()
}

// recordLabels notes which labels are the spec's, so that one which leaves it is removed, and nobody
// else's is.
func (d *decision) recordLabels() {
	record := d.record(d.target)
	record.Labels = slices.DeleteFunc(slices.Clone(record.Labels), func(key string) bool {
		return !slices.ContainsFunc(d.target.Groups, func(g *Group) bool { return g.Live() && metav1.HasLabel(g.Deployment.ObjectMeta, key) })
	})
	for _, group := range d.Spec.Groups {
		record.Labels = slices.AppendSeq(record.Labels, maps.Keys(group.Labels))
	}
	slices.Sort(record.Labels)
	record.Labels = slices.Compact(record.Labels)
}

// asSpecified returns the target's Deployment with what may change in place. The template is
// replaced only if the spec's own has changed, so that a person's fix is left alone.
func (d *decision) asSpecified(g *Group, group workload.Group, connection Reading[v1alpha1.ConnectionSpec]) *appsv1.Deployment {
	from := d.connected(d.target, g, connection)
	to := *from
	to.Spec, to.Labels = group.Spec, maps.Clone(from.Labels)
	to.Spec.Selector, to.Spec.Template, to.Spec.Replicas = from.Spec.Selector, from.Spec.Template, from.Spec.Replicas
	for _, key := range d.target.Record.Labels {
		delete(to.Labels, key)
	}
	to.Labels = labels.Merge(labels.Merge(to.Labels, group.Labels), d.Spec.Worker.Selector(d.Target, g.Name))
	if d.repeatsLastPatch(g, from, &to) {
		to = *from
	}
	if connection.Present() && d.RunsOtherTemplate(g) {
		rendered := d.Spec.Worker.Render(d.Target, group, connection.Value)
		to.Annotations = maps.Clone(from.Annotations)
		for key := range to.Spec.Template.Annotations {
			delete(to.Annotations, key)
		}
		to.Annotations, to.Spec.Template = labels.Merge(to.Annotations, rendered.Annotations), rendered.Spec.Template
	}
	return &to
}

// repeatsLastPatch reports whether we have asked for just this change before, and an admission policy undid
// it. It would do so again.
func (d *decision) repeatsLastPatch(g *Group, from, to *appsv1.Deployment) bool {
	record := d.record(d.target)
	if g.LastPatch != "" {
		record.Patched = with(record.Patched, g.Name, g.LastPatch)
	}
	last := record.Patched[g.Name]
	return last != "" && last == SettingsChange(from, to)
}

// SettingsChange identifies how two Deployments differ in their labels and in their spec beside the pods.
// It is empty if they do not.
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

// holdForInPlaceChange keeps a current target from reading as done while pods that were rendered
// from an earlier template or Connection are still the ones that serve.
func (d *decision) holdForInPlaceChange() {
	connection := d.Connections[d.Spec.Connection]
	for _, g := range d.target.Groups {
		pending := g.Live() && (d.RunsOtherTemplate(g) || !workload.Connected(&g.Deployment.Spec.Template, connection.Value))
		if pending || g.HasOutdatedPods() || d.joining(g) {
			d.hold(HoldPods, "%s is replacing its pods in place%s.", d.target.Describe(g), Suffix(g.NotReadyReason(d.Now)))
		}
	}
}

// keep gives workers to a version that is not the target, and restores it if it has none.
func (d *decision) keep(v *Version, role Role) {
	d.record(v).RetiredAt = metav1.MicroTime{}
	connection := d.connectionOf(v)
	for _, g := range v.Groups {
		replicas := d.replicas(v, g, role)
		switch {
		case g.Live():
			d.update(v, g, d.connected(v, g, connection))
			d.scale(v, g, replicas)
		case d.Spec.Deletion != nil && d.Spec.Deletion.Foreground:
			// The garbage collector would delete it again. It is done once all children are gone.
		case g.Deployment == nil && g.Saved != nil:
			d.create(v, g, d.connected(v, g, connection), replicas)
		}
	}
	if role == RoleDraining {
		d.explainDraining(v)
	} else if v.OnOldConnection {
		d.plan.KeptBy[v.Build] = fmt.Sprintf("the server of %s, which still routes to it; end that there with: %s",
			v.Record.Connection, d.TemporalCommand("set-current-version --unversioned"))
	}
}

// leave changes no pod of a version about which we know too little.
func (d *decision) leave(v *Version) {
	d.lookWithin(SlowPollInterval)
	for _, g := range v.Groups {
		if g.Live() {
			d.update(v, g, d.connected(v, g, d.connectionOf(v)))
		}
	}
}

// connectionOf is the Connection that a version follows. One that was adopted without a record
// follows the spec's only if it was rendered for it: a guess would restart its pods.
func (d *decision) connectionOf(v *Version) Reading[v1alpha1.ConnectionSpec] {
	record, specified := d.record(v), d.Connections[d.Spec.Connection]
	if record.Connection == (ConnectionRef{}) && specified.Present() && slices.ContainsFunc(v.Groups, func(g *Group) bool {
		return g.Live() && workload.Connected(&g.Deployment.Spec.Template, specified.Value)
	}) {
		record.Connection = d.Spec.Connection
	}
	return d.Connections[record.Connection]
}

// connected returns the group's Deployment with our owner and labels, and following its Connection. Unless
// it is so already, it is a copy.
func (d *decision) connected(v *Version, g *Group, connection Reading[v1alpha1.ConnectionSpec]) *appsv1.Deployment {
	to := g.Deployment
	if to == nil {
		to = g.Restored()
	}
	if identity := d.Spec.Worker.Selector(v.Build, g.Name); !labels.SelectorFromValidatedSet(identity).Matches(labels.Set(to.Labels)) {
		to = to.DeepCopy()
		to.Labels = labels.Merge(to.Labels, identity)
	}
	if metav1.HasAnnotation(to.ObjectMeta, workload.AnnotationRecord) && v.HasOwnRevision() {
		to = to.DeepCopy()
		delete(to.Annotations, workload.AnnotationRecord)
	}
	if owner := metav1.GetControllerOfNoCopy(to); owner == nil || owner.UID != d.Spec.Worker.UID {
		to = to.DeepCopy()
		to.OwnerReferences = slices.DeleteFunc(to.OwnerReferences, func(o metav1.OwnerReference) bool { return ptr.Deref(o.Controller, false) })
		to.OwnerReferences = append(to.OwnerReferences, d.Spec.Worker.OwnerReference())
	}
	if connection.Present() && !workload.Connected(&to.Spec.Template, connection.Value) {
		to = to.DeepCopy()
		template := &to.Spec.Template
		d.Spec.Worker.Reconnect(template, v.Build, connection.Value)
		metav1.SetMetaDataAnnotation(&to.ObjectMeta, workload.AnnotationConnectionHash, template.Annotations[workload.AnnotationConnectionHash])
	}
	return to
}

// NameFor is the name under which a group's Deployment would be created, if it is free.
func (s *Snapshot) NameFor(v *Version, g *Group) string {
	if g.Saved != nil {
		return g.Saved.Name
	}
	return s.Spec.Worker.DeploymentName(v.Build, g.Name)
}

func (d *decision) create(v *Version, g *Group, deployment *appsv1.Deployment, replicas int32) {
	deployment.Name, deployment.Spec.Replicas = d.NameFor(v, g), &replicas
	if g.NameTaken {
		deployment.Name = d.Spec.Worker.AlternateDeploymentName(v.Build, g.Name)
	}
	d.do(CreateDeployment{Of(v), g.Name, deployment})
}

func (d *decision) update(v *Version, g *Group, to *appsv1.Deployment) {
	// The first comparison is much the faster where the two share memory.
	if !reflect.DeepEqual(g.Deployment, to) && !Semantic.DeepEqual(g.Deployment, to) {
		d.do(UpdateDeployment{Of(v), g.Name, g.Deployment, to})
	}
}

func (d *decision) scale(v *Version, g *Group, replicas int32) {
	if replicas > g.Wanted() || (replicas < g.Wanted() && d.Routing.Known()) {
		d.do(ScaleDeployment{Of(v), g.Name, g.Deployment, replicas})
	}
}
