package revision

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/workload"
)

// Each configuration snapshot has a backup: a ControllerRevision with the same name, and with an empty build ID. It is
// created first and deleted last. So the cached backups list all snapshots, and the controller caches no ConfigMap.

// annotationSource marks a backup, and names the snapshot's source.
const annotationSource = "rollcall.dev/snapshot-of"

// backupData is the data of a backup. It is a stored format.
type backupData struct {
	// ConfigMap is in protobuf. In JSON, the escapes could make the content too large to store.
	ConfigMap []byte `json:"configMap"`
}

// Backups returns the backups among some revisions, by name.
func Backups(items []appsv1.ControllerRevision) map[string]*appsv1.ControllerRevision {
	backups := map[string]*appsv1.ControllerRevision{}
	for i := range items {
		if item := &items[i]; workload.BuildOf(item) == "" && item.Annotations[annotationSource] != "" {
			backups[item.Name] = item
		}
	}
	return backups
}

var errNoContent = errors.New("neither the snapshot, its backup nor the source has the content any more")

// SaveSnapshot makes sure that a snapshot and its backup exist, and returns the backup. It trusts no copy: the content
// must have the hash that is in the snapshot's name.
func (st Store) SaveSnapshot(
	ctx context.Context, worker workload.Worker, snapshot workload.ConfigSnapshot,
) (*appsv1.ControllerRevision, error) {
	existing, source, backup := &corev1.ConfigMap{}, &corev1.ConfigMap{}, &appsv1.ControllerRevision{}
	get := func(name string, into client.Object) error {
		return client.IgnoreNotFound(
			st.Kubernetes.Live.Get(ctx, client.ObjectKey{Namespace: worker.Namespace, Name: name}, into))
	}
	if err := errors.Join(get(snapshot.Name, existing), get(snapshot.Name, backup),
		get(snapshot.Source, source)); err != nil {
		return nil, err
	}
	// An object that does not exist is empty here, which is the content of a missing optional source.
	backedUp := contentOf(backup)
	copies := []*corev1.ConfigMap{backedUp, existing, source}
	i := slices.IndexFunc(copies, func(found *corev1.ConfigMap) bool { return worker.HasContent(snapshot, found) })
	if i < 0 {
		return nil, errNoContent
	}
	if i > 0 || backup.Annotations[annotationSource] == "" ||
		!labels.SelectorFromValidatedSet(worker.Selector("", "")).Matches(labels.Set(backup.Labels)) {
		damaged := backup
		backup = newBackup(worker, snapshot, copies[i])
		if err := st.Expectations.Wrote(backup, st.replace(ctx, damaged, backup)); err != nil {
			return nil, err
		}
		if damaged.UID != "" {
			st.Expectations.RequireLiveRead()
		}
	}
	if worker.IsIntact(snapshot, existing) {
		return backup, nil
	}
	return backup, st.createSnapshot(ctx, worker, snapshot, existing, worker.RenderSnapshot(snapshot, copies[i]))
}

// createSnapshot first makes a dry run. If admission changed each new snapshot, we would replace it again and again.
func (st Store) createSnapshot(
	ctx context.Context, worker workload.Worker, snapshot workload.ConfigSnapshot, damaged, wanted *corev1.ConfigMap,
) error {
	if err := st.deleteIfRead(ctx, damaged); err != nil {
		return err
	}
	admitted := wanted.DeepCopy()
	if err := st.Kubernetes.Cached.Create(ctx, admitted, client.DryRunAll); err != nil {
		return err
	}
	if !worker.IsIntact(snapshot, admitted) {
		return apierrors.NewBadRequest("an admission webhook or policy changes its content, or makes it mutable; " +
			"exclude the ConfigMaps with the label " + workload.LabelName)
	}
	return st.Kubernetes.Cached.Create(ctx, wanted)
}

func (st Store) replace(ctx context.Context, damaged, wanted client.Object) error {
	if err := st.deleteIfRead(ctx, damaged); err != nil {
		return err
	}
	return st.Kubernetes.Cached.Create(ctx, wanted)
}

// deleteIfRead does nothing for an empty object.
func (st Store) deleteIfRead(ctx context.Context, object client.Object) error {
	if object.GetUID() == "" {
		return nil
	}
	return client.IgnoreNotFound(st.Kubernetes.Cached.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

func newBackup(
	worker workload.Worker, snapshot workload.ConfigSnapshot, content *corev1.ConfigMap,
) *appsv1.ControllerRevision {
	// Neither call can fail for plain data.
	encoded, _ := (&corev1.ConfigMap{Data: content.Data, BinaryData: content.BinaryData}).Marshal()
	data, _ := json.Marshal(backupData{encoded})
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: worker.Namespace, Name: snapshot.Name, Labels: worker.Selector("", ""),
			Annotations: map[string]string{annotationSource: snapshot.Source},
		},
		Data: runtime.RawExtension{Raw: data},
	}
}

// contentOf returns an empty ConfigMap for a backup that cannot be decoded.
func contentOf(backup *appsv1.ControllerRevision) *corev1.ConfigMap {
	var data backupData
	content := &corev1.ConfigMap{}
	if json.Unmarshal(backup.Data.Raw, &data) != nil || content.Unmarshal(data.ConfigMap) != nil {
		return &corev1.ConfigMap{}
	}
	return content
}

// DeleteSnapshot deletes a backup's snapshot, and then the backup.
func (st Store) DeleteSnapshot(ctx context.Context, worker workload.Worker, backup *appsv1.ControllerRevision) error {
	var found corev1.ConfigMap
	if err := st.Kubernetes.Live.Get(ctx, client.ObjectKeyFromObject(backup), &found); client.IgnoreNotFound(err) != nil {
		return err
	}
	// Somebody who may write revisions must not be able to have any other ConfigMap deleted.
	if worker.HasContent(workload.ConfigSnapshot{Source: backup.Annotations[annotationSource], Name: backup.Name},
		&found) {
		if err := st.deleteIfRead(ctx, &found); err != nil {
			return err
		}
	}
	return st.Expectations.Deleted(backup, st.Kubernetes.Cached.Delete(ctx, backup.DeepCopy()))
}

// deleteSnapshots is for an object that is being deleted. Deployments without an owner keep running, so their
// snapshots stay.
func deleteSnapshots(
	ctx context.Context, c kube.Client, worker workload.Worker, backups map[string]*appsv1.ControllerRevision,
) error {
	if len(backups) == 0 {
		return nil
	}
	var deployments appsv1.DeploymentList
	err := c.Live.List(ctx, &deployments, client.InNamespace(worker.Namespace), client.MatchingLabels(worker.Labels()))
	if err != nil {
		return err
	}
	unused := sets.KeySet(backups)
	for i := range deployments.Items {
		if deployment := &deployments.Items[i]; metav1.GetControllerOfNoCopy(deployment) == nil {
			unused.Delete(slices.Collect(maps.Values(workload.SnapshotsIn(deployment.Spec.Template.Annotations)))...)
		}
	}
	store := Store{Kubernetes: c, Expectations: &kube.Expectations{}}
	for _, name := range sets.List(unused) {
		err = errors.Join(err, store.DeleteSnapshot(ctx, worker, backups[name]))
	}
	return err
}
