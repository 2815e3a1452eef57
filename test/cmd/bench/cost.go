package main

import (
	"crypto/tls"
	"errors"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/test/intercept"
)

// fleet applies 100 real workers together, leaves them alone for two minutes, and then cuts them off.
func fleet(b *bench) {
	const workers, idle = 100, 2 * time.Minute
	r := b.newRig(cluster.Options{})
	defer r.stop()
	r.start()
	r.createWorkers(workers)
	b.aside("100 workers, to Ready", r.untilAll(workers, "RolloutComplete").Seconds(), "s")
	r.pass(5 * time.Second) // The last events follow the last status.
	writes, calls := r.writes(), r.calls.Load()
	b.figure("Kubernetes writes to bring 100 workers to Ready", "1,727", writes, 1200, "")
	r.pass(idle)
	b.figure("Idle, for each worker and minute: Kubernetes writes", "5.9", (r.writes()-writes)/workers/idle.Minutes(), 0, "")
	b.figure("Idle, for each worker and minute: Temporal calls", "5.9", float64(r.calls.Load()-calls)/workers/idle.Minutes(), 0.5, "")
	r.refuse(false)
	b.figure("Workers cut off, until the last of 100 says so", "never", r.untilAll(workers, "NoActivePollers").Seconds(), 150, "s")
}

// outage has Temporal refuse the controller for three minutes.
func outage(b *bench) {
	const workers = 20
	r := b.newRig(cluster.Options{})
	defer r.stop()
	r.start()
	r.createWorkers(workers)
	r.untilAll(workers, "RolloutComplete")
	r.pass(5 * time.Second)
	writes, calls, heal := r.writes(), r.calls.Load(), r.refuse(true)
	r.pass(3*time.Minute - r.untilAll(workers, "TemporalStateFetchFailed"))
	heal()
	b.figure("A 3-minute outage, 20 workers: Temporal calls during it", "320", float64(r.calls.Load()-calls), 100, "")
	b.figure("The same: Ready again after", "152 s", r.untilAll(workers, "RolloutComplete").Seconds(), 30, "s")
	r.pass(10 * time.Second)
	b.figure("The same: Kubernetes writes, with the recovery", "641", r.writes()-writes, 100, "")
}

// neighbours runs one worker with an API key, alone and then beside other people's objects.
func neighbours(b *bench) {
	r := b.newRig(cluster.Options{})
	defer r.stop()
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(err)
	secure := must(intercept.NewTemporal(r.Temporal, &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}}))
	defer secure.Close()
	r.create(&corev1.Secret{ObjectMeta: named("key"), Data: map[string][]byte{"key": []byte("a-key"), "ca.crt": certificate}})
	r.create(&v1alpha1.Connection{ObjectMeta: named("secure"), Spec: v1alpha1.ConnectionSpec{
		HostPort: secure.Address, TLS: &v1alpha1.ConnectionTLS{CACertSecretRef: &v1alpha1.SecretReference{Name: "key"}},
		APIKeySecretRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "key"}, Key: "key"},
	}})
	peak := func(tag string) float64 {
		r.start()
		object := manifest("orders", tag)
		object.Spec.WorkerOptions.ConnectionRef.Name = "secure"
		r.release(object)
		r.pass(10 * time.Second)
		return r.peakMemory()
	}
	alone, ballast := peak("v1"), strings.Repeat("x", 100<<10)
	b.aside("Peak memory, one worker", alone, "MiB")
	each(2048, func(i int) error {
		return r.Client.Create(r.ctx, &corev1.Secret{ObjectMeta: named(nameOf(i)), StringData: map[string]string{"ballast": ballast}})
	})
	b.figure("The same beside 200 MiB of other people's Secrets", "661 MiB", peak("v2"), alone+10, "MiB")
	each(200, func(i int) error {
		heavy, labels := named(nameOf(i)), map[string]string{"app": nameOf(i)}
		heavy.Annotations = map[string]string{"ballast": ballast}
		pod := corev1.PodSpec{NodeSelector: labels, Containers: []corev1.Container{{Name: "other", Image: "other"}}}
		return errors.Join(r.Client.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: heavy}), r.Client.Create(r.ctx, &corev1.Pod{ObjectMeta: heavy, Spec: pod}),
			r.Client.Create(r.ctx, &appsv1.Deployment{ObjectMeta: heavy, Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
			}}))
	})
	b.figure("And 20 MiB each of their pods, Deployments and ConfigMaps", "", peak("v3"), alone+10, "MiB")
}
