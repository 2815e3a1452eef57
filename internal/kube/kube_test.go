package kube_test

import (
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
)

func pod(version string) client.Object {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "uid", ResourceVersion: version}}
}

func TestExpectations(t *testing.T) {
	wrote := func(e *kube.Expectations) { _ = e.Wrote(pod("10"), nil) }
	deleted := func(e *kube.Expectations) { _ = e.Deleted(pod("10"), nil) }
	for name, c := range map[string]struct {
		act    func(*kube.Expectations)
		cached []client.Object
		want   bool
	}{
		"nothing was written":           {func(*kube.Expectations) {}, nil, true},
		"the cache lacks a new object":  {wrote, nil, false},
		"it has an older version":       {wrote, []client.Object{pod("9")}, false},
		"it has a newer version":        {wrote, []client.Object{pod("11")}, true},
		"it still has a deleted object": {deleted, []client.Object{pod("10")}, false},
		"it no longer does":             {deleted, nil, true},
		"a write failed":                {func(e *kube.Expectations) { _ = e.Wrote(pod("10"), io.EOF) }, nil, false},
		"somebody deleted our object":   {func(e *kube.Expectations) { wrote(e); e.Reset(nil, nil) }, nil, true},
	} {
		var e kube.Expectations
		if c.act(&e); e.Observe(c.cached...) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestClassify(t *testing.T) {
	pods := corev1.Resource("pods")
	refused := &url.Error{URL: "https://10.0.0.1", Err: &net.OpError{Addr: &net.TCPAddr{Port: 40123}, Err: io.EOF}}
	for err, want := range map[error]state.ErrorKind{
		apierrors.NewConflict(pods, "a", io.EOF):  state.ErrorConflict,
		apierrors.NewBadRequest("no"):             state.ErrorInvalid,
		apierrors.NewForbidden(pods, "a", io.EOF): state.ErrorPermanent,
		refused: state.ErrorTransient,
	} {
		if got := kube.Classify(err); got.Kind != want || !got.Kubernetes || strings.Contains(got.Message, "40123") {
			t.Errorf("%v: got %+v", err, *got)
		}
	}
}

func TestOneBadValueDoesNotHideWhereTheWorkersAre(t *testing.T) {
	object := kube.WorkerDeployment{Spec: []byte(`{"workerOptions":{"temporalNamespace":"shop"},
"dependsOn":[{"kind":"Job","name":"migrate"}],"template":{"spec":{"overhead":{"cpu":"1e-2000000000"}}}}`)}
	if object.ParseSpec().Invalid == nil || object.ParseLocation().Worker.TemporalNamespace != "shop" ||
		object.ParseDependsOn()[0].Name != "migrate" {
		t.Errorf("got %+v and %+v", object.ParseLocation(), object.ParseDependsOn())
	}
}
