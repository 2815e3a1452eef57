package workload

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

func anyConnection(t *rapid.T) (connection v1alpha1.ConnectionSpec) {
	fill := func(owner string) (to v1alpha1.WorkerConnection) {
		switch rapid.IntRange(0, 2).Draw(t, "credentials") {
		case 1:
			to.MutualTLSSecretRef = &v1alpha1.SecretReference{Name: owner + "-tls"}
		case 2:
			to.APIKeySecretRef = &corev1.SecretKeySelector{Key: "key"}
			to.APIKeySecretRef.Name = owner + "-key"
			to.TLS = &v1alpha1.ConnectionTLS{CACertSecretRef: &v1alpha1.SecretReference{Name: owner + "-ca"}}
		}
		return to
	}
	shared := fill("shared")
	connection = v1alpha1.ConnectionSpec{
		HostPort: "temporal:7233", MutualTLSSecretRef: shared.MutualTLSSecretRef, APIKeySecretRef: shared.APIKeySecretRef,
		TLS: shared.TLS,
	}
	if rapid.Bool().Draw(t, "workers") {
		connection.Workers = new(fill("own"))
		connection.Workers.HostPort = rapid.SampledFrom([]string{"", "localhost:7233"}).Draw(t, "address")
	}
	if audience := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "audience"); audience != "" {
		connection.ServiceAccountToken = &v1alpha1.ServiceAccountToken{Audience: audience}
	}
	return connection
}

func TestPodsFollowExactlyWhatTheWorkersGet(t *testing.T) {
	worker, group := Worker{Name: "orders"}, Group{}
	group.Spec.Template.Spec.Containers = []corev1.Container{{Name: "worker"}}
	rapid.Check(t, func(t *rapid.T) {
		from, to := anyConnection(t), anyConnection(t)
		template, want := &worker.Render("v1", group, from).Spec.Template, &worker.Render("v1", group, to).Spec.Template
		if Connected(template, to) != reflect.DeepEqual(template, want) {
			t.Fatalf("Connected is %t for\n%s\nand\n%s", Connected(template, to), asJSON(template), asJSON(want))
		}
		if worker.Reconnect(template, "v1", to); string(asJSON(template)) != string(asJSON(want)) {
			t.Fatalf("got %s\nwant %s", asJSON(template), asJSON(want))
		}
		if text := string(asJSON(want)); to.Workers != nil && strings.Contains(text, "shared-") ||
			to.ServiceAccountToken != nil && strings.Contains(text, "shared-key") {
			t.Fatalf("the pods get a Secret of the controller: %s", text)
		}
	})
}
