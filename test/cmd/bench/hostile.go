package main

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

const tenant = "hostile"

// hostile times rollouts: first alone, and then while another tenant tries to slow them down with 100 objects.
func hostile(b *bench) {
	r := b.newTestbed(cluster.Options{})
	defer r.stop()
	r.start()
	r.release(manifest("orders", "v0"))
	rollouts := func(prefix string) float64 {
		var times []time.Duration
		for i := range 7 {
			r.sleep(3 * time.Second) // Temporal delays reads just after a change of routing.
			object := manifest("orders", fmt.Sprint(prefix, i), corev1.EnvVar{Name: "START_DELAY", Value: "1s"})
			began := time.Now()
			object.Spec.Sunset = v1alpha1.Sunset{ScaledownDelay: "0s", DeleteDelay: "0s"}
			r.release(object)
			times = append(times, time.Since(began))
		}
		return median(times)
	}
	alone := rollouts("alone")
	b.info("A rollout alone, median", alone, "s")

	attack, stop := context.WithCancel(b.ctx)
	defer stop()
	r.createHostileObjects(attack)
	r.sleep(20 * time.Second)
	b.figure("The same beside 100 hostile objects", "", rollouts("beside"), 2*alone, "s")
	b.figure("The same: peak memory", "", r.peakMemory(), 200, "MiB")
}

// createHostileObjects creates twenty WorkerDeployments for each of five ways to slow the controller down. It
// also creates a Lease that claims to belong to temporal-worker-controller.
func (r *testbed) createHostileObjects(ctx context.Context) {
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: tenant, Name: name} }
	r.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant}})
	r.create(&v1alpha1.Connection{ObjectMeta: in("temporal"), Spec: v1alpha1.ConnectionSpec{HostPort: r.proxy.Address}})
	r.create(&coordinationv1.Lease{ObjectMeta: in(incumbent.LeaseName), Spec: coordinationv1.LeaseSpec{
		HolderIdentity:       new("workers-manager-5d9c7b6f4-x2x7q_0b7e5c1a"),
		LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
	}})
	each(100, func(i int) error {
		object := manifest(nameOf(i), "v1")
		object.Namespace, object.Spec.Replicas = tenant, new(int32(0))
		container, cpu := &object.Spec.Template.Spec.Containers[0], "1"
		switch i % 5 {
		case 0:
			cpu = "1e-2000000000" // Decoding this quantity would never finish.
		case 1:
			cpu = "1e2000000000" // Comparing this quantity would never finish.
		case 2:
			// The object gets its own server, which accepts connections and never answers.
			silent := must(net.Listen("tcp", "127.0.0.1:0"))
			context.AfterFunc(ctx, func() { _ = silent.Close() })
			r.create(&v1alpha1.Connection{
				ObjectMeta: in(object.Name), Spec: v1alpha1.ConnectionSpec{HostPort: silent.Addr().String()},
			})
			object.Spec.WorkerOptions.ConnectionRef.Name = object.Name
		case 3:
			for v := range 1000 {
				container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("V", v), Value: strings.Repeat("x", 230)})
			}
		case 4:
			// Each change causes Temporal calls, which count against a rate limit that both tenants share.
			go wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"example.test/time": "%d"}}}`, time.Now().UnixNano())
				target := &v1alpha1.WorkerDeployment{ObjectMeta: in(object.Name)}
				_ = r.Client.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)) // The object may not exist yet.
			}, 500*time.Millisecond, 0.2, false)
		}
		untyped := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(object))}
		untyped.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("WorkerDeployment"))
		containers, _, _ := unstructured.NestedFieldNoCopy(untyped.Object, "spec", "template", "spec", "containers")
		check(unstructured.SetNestedField(containers.([]any)[0].(map[string]any), cpu, "resources", "requests", "cpu"))
		return r.Client.Create(ctx, untyped)
	})
}
