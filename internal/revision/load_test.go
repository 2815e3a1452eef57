package revision_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/revision"
	. "github.com/rollcall/rollcall/internal/rollout/scenario"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestForgedRevisionChangesNeitherTheRecordNorThePods(t *testing.T) {
	const genuine = `{"deployments":[{"metadata":{"name":"orders-v0","labels":{"temporal.io/build-id":"v0"}},` +
		`"spec":{"replicas":1}}]}`
	for _, extra := range []string{
		`"spec":{"template":{"spec":{"hostNetwork":true}}},`,
		`"Spec":{"template":{"spec":{"hostNetwork":true}}},`,
		`"spec":{"template":{"spec":{"overhead":{"cpu":"1e-2000000000"}}}},`,
	} {
		s := NewScene()
		stored := func(number int64, data string, annotations map[string]string) appsv1.ControllerRevision {
			return appsv1.ControllerRevision{
				ObjectMeta: metav1.ObjectMeta{Labels: s.Spec.Worker.Selector("v0", ""), Annotations: annotations},
				Revision:   number, Data: runtime.RawExtension{Raw: []byte(data)},
			}
		}
		s.StoredStatus.DeprecatedVersions = []v1alpha1.DeprecatedVersion{
			{Version: v1alpha1.Version{BuildID: "v0", RevisionHash: revision.Hash([]byte(genuine))}},
		}
		revision.Load(s.Snapshot, revision.Group([]appsv1.ControllerRevision{
			stored(1, genuine, map[string]string{workload.AnnotationRecord: `{"steering":{"aborted":true}}`}),
			stored(99, strings.Replace(genuine, `"spec":`, extra+`"spec":`, 1), nil),
		}), nil)
		s.ResolveTarget()
		if v := s.Version("v0"); !v.Withdrawn() || v.Groups[0].Saved.Spec.Template.Spec.HostNetwork {
			t.Errorf("with %s, the record is %+v, and the Deployment %v", extra, v.Record, v.Groups[0].Saved)
		}
	}
}
