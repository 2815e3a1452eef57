package connection

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestOnlyAChangeOfConnectionOrHealthIsAChangeOfUse(t *testing.T) {
	worker := func(connection, health string, generation int64) client.Object {
		object := &kube.WorkerDeployment{
			Spec: fmt.Appendf(nil, `{"workerOptions":{"connectionRef":{"name":%q}}}`, connection),
		}
		object.Generation, object.Status.Conditions = generation, []metav1.Condition{
			{Type: "ConnectionHealthy", Reason: health},
		}
		return object
	}
	before := useOf(worker("first", "ConnectionHealthy", 1))
	for name, c := range map[string]struct {
		after   client.Object
		changed bool
	}{
		"a new release":      {worker("first", "ConnectionHealthy", 2), false},
		"another Connection": {worker("second", "ConnectionHealthy", 2), true},
		"an outage":          {worker("first", "TemporalStateFetchFailed", 1), true},
	} {
		if (useOf(c.after) != before) != c.changed {
			t.Errorf("%s: want %t", name, c.changed)
		}
	}
}

func TestRevisionUsesTheConnectionInItsRecord(t *testing.T) {
	revision := &appsv1.ControllerRevision{}
	revision.Annotations = map[string]string{workload.AnnotationRecord: `{"connection":{"name":"shared","cluster":true}}`}
	if got := useOf(revision).ref; got != (state.ConnectionRef{Name: "shared", Cluster: true}) {
		t.Errorf("got %v", got)
	}
}
