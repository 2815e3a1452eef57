package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

// putSecret creates or replaces a Secret. pairs holds alternating keys and values.
func (w *world) putSecret(key client.ObjectKey, pairs ...string) {
	w.Helper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Data: map[string][]byte{},
	}
	for pair := range slices.Chunk(pairs, 2) {
		secret.Data[pair[0]] = []byte(pair[1])
	}
	if local.Client.Update(w.ctx, secret) != nil {
		w.create(secret)
	}
}

func (w *world) setConnection(name string, spec v1alpha1.ConnectionSpec) {
	w.Helper()
	existing := &v1alpha1.Connection{ObjectMeta: w.meta(name), Spec: spec}
	if local.Client.Create(w.ctx, existing) == nil {
		return
	}
	w.check(local.Client.Get(w.ctx, w.key(name), existing))
	before := existing.DeepCopy()
	existing.Spec = spec
	w.check(local.Client.Patch(w.ctx, existing, client.MergeFrom(before)))
}

func (w *world) awaitConnection(
	name string, want metav1.ConditionStatus, wantMessage string,
) v1alpha1.ConnectionStatus {
	w.Helper()
	var connection v1alpha1.Connection
	w.eventually("Connection "+name+" to be Ready="+string(want)+": "+wantMessage, func() bool {
		w.check(local.Client.Get(w.ctx, w.key(name), &connection))
		c := meta.FindStatusCondition(connection.Status.Conditions, "Ready")
		return c != nil && c.ObservedGeneration == connection.Generation &&
			c.Status == want && strings.Contains(c.Message, wantMessage)
	})
	return connection.Status
}

func TestServerThatDemandsAClientCertificate(t *testing.T) {
	w := newWorld(t)
	root := w.authority(nil, "root")
	intermediate := w.authority(root, "intermediate")
	security := w.serverTLS(root, "temporal.example.test")
	security.ClientAuth, security.ClientCAs = tls.RequireAndVerifyClientCert, root.pool()
	server := w.proxy(local.Temporal, security)
	var caller atomic.Value
	server.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if from, _ := peer.FromContext(call.Context); call.FromController {
			caller.Store(from.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.CommonName)
		}
		return forward()
	})
	// The Secret looks like one that was edited by hand on Windows: it has a certificate chain, CRLF line endings,
	// and a blank line at the end.
	put := func(certificate, key *identity) {
		windows := strings.NewReplacer("\n", "\r\n")
		w.putSecret(w.key("identity"), "tls.crt", windows.Replace(certificate.certificate+intermediate.certificate+"\n"),
			"tls.key", windows.Replace(key.key), "ca.crt", root.certificate)
	}
	w.setConnection("temporal", v1alpha1.ConnectionSpec{
		HostPort: server.Address, MutualTLSSecretRef: &v1alpha1.SecretReference{Name: "identity"},
		TLS: &v1alpha1.ConnectionTLS{ServerName: "temporal.example.test"},
	})
	f := w.apply("orders", env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "/etc/temporal/tls/ca.crt"))
	refused := func(wantMessage string) {
		t.Helper()
		f.triggerReconcile()
		f.await(notReady(v1alpha1.ReasonAuthSecretInvalid), messageHas(wantMessage))
	}
	refused(`Secret "identity" does not exist`)

	first := w.clientIdentity(intermediate, "first", time.Time{})
	put(first, first)
	v1 := f.await(ready, notDegraded).TargetVersion.BuildID
	equal(t, "a workflow runs on", f.result(f.start("orders", order{})), v1)
	status := w.awaitConnection("temporal", "True", server.Address)
	equal(t, "expiry", status.CertificateExpiresAt.Unix(), first.parsed.NotAfter.Unix())
	if !strings.HasPrefix(status.ServerVersion, "1.") {
		t.Errorf("the server's version is %q", status.ServerVersion)
	}
	pod, open := f.pods(v1)[0].UID, server.Connections.Load()

	second := w.clientIdentity(intermediate, "second", time.Now().Add(72*time.Hour))
	put(second, second)
	f.awaitReconciles(1)
	equal(t, "the caller after rotation", caller.Load(), "second")
	w.eventually("the old client to be closed", func() bool { return server.Connections.Load() == open })
	f.await(ready, degraded(v1alpha1.ReasonCertificateExpiring))

	put(first, second)
	refused("tls.key is not the key of")
	expired := w.clientIdentity(intermediate, "expired", time.Now().Add(-time.Hour))
	put(expired, expired)
	refused("expired at")
	w.putSecret(w.key("identity"), "tls.crt", first.certificate)
	refused(`key "tls.key" is missing`)

	untrusted := w.clientIdentity(w.authority(nil, "another root"), "stranger", time.Time{})
	put(untrusted, untrusted)
	f.await(notReady(v1alpha1.ReasonTemporalStateFetchFailed))
	put(first, first)
	f.await(ready, notDegraded)
	equal(t, "the worker's pod", f.pods(v1)[0].UID, pod)
}

// apiKeyServer behaves like Temporal Cloud: it requires an API key on each call, and the namespace in a header.
type apiKeyServer struct {
	*intercept.Temporal
	root     *identity
	accepted sync.Map
}

func (w *world) newAPIKeyServer() *apiKeyServer {
	s := &apiKeyServer{root: w.authority(nil, "root")}
	s.Temporal = w.proxy(local.Temporal, w.serverTLS(s.root, ""))
	s.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		presented := strings.Join(call.Header.Get("authorization"), "")
		if _, ok := s.accepted.Load(presented); !ok {
			return nil, grpcstatus.Error(codes.Unauthenticated, "not a key of ours: "+presented)
		}
		if call.FromController && len(call.Header.Get("temporal-namespace")) == 0 {
			return nil, grpcstatus.Error(codes.PermissionDenied, "Request unauthorized.")
		}
		return forward()
	})
	return s
}

func (w *world) newKey(s *apiKeyServer) string {
	key := rand.Text()
	if w.promises.forbidInOutput(key); s != nil {
		s.accepted.Store("Bearer "+key, true)
	}
	return key
}

func (s *apiKeyServer) connection() v1alpha1.ConnectionSpec {
	return v1alpha1.ConnectionSpec{
		HostPort: s.Address,
		APIKeySecretRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "api-key"}, Key: "key",
		},
		TLS: &v1alpha1.ConnectionTLS{CACertSecretRef: &v1alpha1.SecretReference{Name: "ca"}},
	}
}

func TestServerThatDemandsAKey(t *testing.T) {
	w := newWorld(t)
	server, elsewhere := w.newAPIKeyServer(), w.newNamespace()
	defer w.stopPods(elsewhere)
	w.args = append(w.args, "--watch-namespaces="+w.namespace+", "+elsewhere)
	w.restartController()
	first := w.newKey(server)
	w.putSecret(w.key("api-key"), "key", first)
	w.putSecret(w.key("ca"), "ca.crt", server.root.certificate)
	w.setConnection("temporal", server.connection())
	w.awaitConnection("temporal", "Unknown", "only together with a namespace")
	f, v1 := w.running()
	w.awaitConnection("temporal", "True", "")
	pod := f.pods(v1)[0].UID

	// Another namespace has objects with the same names and the same address, but a wrong key.
	w.putSecret(client.ObjectKey{Namespace: elsewhere, Name: "api-key"}, "key", w.newKey(nil))
	w.putSecret(client.ObjectKey{Namespace: elsewhere, Name: "ca"}, "ca.crt", server.root.certificate)
	w.create(&v1alpha1.Connection{
		ObjectMeta: metav1.ObjectMeta{Namespace: elsewhere, Name: "temporal"}, Spec: server.connection(),
	})
	twin := w.manifest("orders", replicas(0))
	twin.Namespace = elsewhere
	w.create(twin)
	wrong, since := &fixture{w, client.ObjectKeyFromObject(twin)}, f.statusCount()
	refused := notReady(v1alpha1.ReasonTemporalStateFetchFailed)
	wrong.await(refused, messageHas("refuses the credentials"))
	why := strings.Split(must(local.Rollcall(w.ctx, "", "why", "orders", "--namespace="+elsewhere))(t), "\n")
	w.contains(strings.Join(strings.Fields(strings.Join(why[:3], " ")), " "), "refuses the credentials")
	w.contains(strings.Join(why, ""), "kubectl describe secret api-key")
	f.awaitReconciles(1)
	wrong.awaitReconciles(1)
	wrong.always(0, refused)

	var lastKey atomic.Value
	server.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if call.FromController {
			lastKey.Store(call.Header.Get("authorization")[0])
		}
		return forward()
	})
	second := w.newKey(server)
	w.putSecret(w.key("api-key"), "key", second)
	f.awaitReconciles(1)
	equal(t, "the controller uses the rotated key", lastKey.Load() == "Bearer "+second, true)
	equal(t, "the worker's pod", f.pods(v1)[0].UID, pod)
	f.always(since, ready)
}

func TestAPIKeyWithATrailingNewlineWorksForTheControllerAndIsReportedForWorkers(t *testing.T) {
	w := newWorld(t)
	server := w.newAPIKeyServer()
	w.putSecret(w.key("api-key"), "key", w.newKey(server)+"\n")
	w.putSecret(w.key("ca"), "ca.crt", server.root.certificate)
	w.setConnection("temporal", server.connection())
	named := messageHas(`key "key" of Secret "api-key" has a newline`)
	healthy := is(v1alpha1.ConditionConnectionHealthy, "True", v1alpha1.ReasonConnectionHealthy)
	// One worker exits with an error. The other keeps running without polling.
	w.apply("exits").await(healthy, named, messageHas("exits with code 1"))
	w.apply("hangs", image("v1-silent")).await(healthy, named, messageHas("has ready pods"))
}

func TestConnectionArrivesLateOrNever(t *testing.T) {
	w := newWorld(t)
	f := w.apply("orders", connection("late"), deadline(4))
	f.await(notReady(v1alpha1.ReasonConnectionNotFound),
		is(v1alpha1.ConditionProgressing, "True", v1alpha1.ReasonWaitingForDependencies))
	w.contains(f.await(stalled(v1alpha1.ReasonProgressDeadlineExceeded)).message(), `Connection "late" does not exist`)
	w.setConnection("late", v1alpha1.ConnectionSpec{HostPort: "dns:///" + w.temporal.Address})
	f.await(ready)
}

func TestServerAcceptsConnectionsAndNeverAnswers(t *testing.T) {
	w := newWorld(t)
	server := must(newSilentServer())(t)
	defer server.Close()
	w.setConnection("hanging", v1alpha1.ConnectionSpec{HostPort: server.Addr().String()})
	var stuck *fixture
	for i := range 20 {
		stuck = w.apply("stuck-"+string(rune('a'+i)), connection("hanging"), replicas(0))
	}
	f := w.apply("orders")
	w.eventually("a status for the object on the healthy server", func() bool { return f.statusCount() > 0 })
	equal(t, "statuses written by then for an object on the hanging server", stuck.statusCount(), 0)
	f.await(ready)
	stuck.await(notReady(v1alpha1.ReasonTemporalStateFetchFailed), messageHas("does not answer in time"))
	w.eventually("the client to be replaced", func() bool {
		return server.closed.Load() >= 1 && server.accepted.Load() >= 2
	})
	w.awaitConnection("hanging", "False", "does not answer in time")
}

func TestOutageIsReportedOnceAndOnlyIfItLasts(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	since := f.statusCount()
	calls, heal := w.failing(errUnavailable)
	f.triggerReconcile()
	w.eventually("a failed call", func() bool { return calls.Load() > 1 })
	heal()
	f.awaitReconciles(1)
	f.always(since, ready)

	_, heal = w.failing(errUnavailable)
	f.triggerReconcile()
	s := f.await(notReady(v1alpha1.ReasonTemporalStateFetchFailed),
		is(v1alpha1.ConditionAvailable, "Unknown", v1alpha1.ReasonPollerStatusUnknown))
	equal(t, "the last known current version", s.CurrentVersion.BuildID, v1)
	w.awaitConnection("temporal", "False", "the network is down")
	heal()
	f.await(ready)
	w.awaitConnection("temporal", "True", "")
	f.expectEvents(v1alpha1.ReasonConnectionHealthy, 1)
	equal(t, "events", f.eventReasons(), "VersionCreated RolloutComplete TemporalStateFetchFailed ConnectionHealthy")
}

func TestTemporalThrottlesUs(t *testing.T) {
	w := newWorld(t)
	var fixtures []*fixture
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		fixtures = append(fixtures, w.apply(name, replicas(0)))
	}
	f, _ := w.running()
	throttled := &serviceerror.ResourceExhausted{
		Cause: enumspb.RESOURCE_EXHAUSTED_CAUSE_RPS_LIMIT, Message: "namespace rate limit exceeded",
	}
	calls, heal := w.failing(throttled.Status().Err())
	f.write(image("v2"))
	w.throughout(8*time.Second, "few calls for all objects together", func() bool {
		for _, other := range fixtures {
			other.triggerReconcile()
		}
		return calls.Load() < 20
	})
	w.eventually("a call that is throttled", func() bool { return calls.Load() > 0 })
	heal()
	f.await(ready)
}

func TestServerTooOldForWorkerDeployments(t *testing.T) {
	w := newWorld(t)
	w.failing(grpcstatus.Error(codes.Unimplemented, "unknown method DescribeWorkerDeployment"), "DescribeWorkerDeployment")
	w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if call.Method == "GetSystemInfo" {
			return &workflowservice.GetSystemInfoResponse{ServerVersion: "1.24.2"}, nil
		}
		return forward()
	})
	w.apply("orders", replicas(0)).await(notReady(v1alpha1.ReasonTemporalStateFetchFailed),
		messageHas("too old for Worker Deployments"))
	equal(t, "version", w.awaitConnection("temporal", "False", "release 1.24.2, which is too old").ServerVersion, "1.24.2")
}

func addressOf(f *fixture, build string) string {
	env := f.deployment(build).Spec.Template.Spec.Containers[0].Env
	return env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == "TEMPORAL_ADDRESS" })].Value
}

func TestConnectionRefMovesAndThenTheOldConnectionChanges(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	pinned := f.pin(v1)
	v2 := f.release(image("v2"))
	pod := f.pods(v1)[0].UID

	moved := w.proxy(local.Temporal, nil)
	w.setConnection("moved", v1alpha1.ConnectionSpec{HostPort: moved.Address})
	equal(t, "the build", f.release(connection("moved")), v2)
	equal(t, "the target's address", addressOf(f, v2), moved.Address)
	equal(t, "the draining version's pod", f.pods(v1)[0].UID, pod)

	server := w.newAPIKeyServer()
	w.putSecret(w.key("api-key"), "key", w.newKey(server))
	w.putSecret(w.key("ca"), "ca.crt", server.root.certificate)
	w.setConnection("temporal", server.connection())
	w.eventually("the draining version to follow its Connection", func() bool {
		pods := f.pods(v1)
		return addressOf(f, v1) == server.Address && len(pods) == 1 && pods[0].UID != pod
	})
	equal(t, "the target's address", addressOf(f, v2), moved.Address)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
}

func TestConnectionRefMovesToAnotherServer(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(sunset("0s", "0s"))
	pinned := f.pin(v1)
	w.setConnection("new", v1alpha1.ConnectionSpec{HostPort: w.proxy(must(secondTemporal())(t), nil).Address})
	f.release(connection("new"), image("v2"))
	w.throughout(17*time.Second, "the workers on the old server", func() bool { return f.status().shows(podsOf(v1, 1)) })
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
}

func TestOnlyOurOwnPodsAreWatchedAndNoSecret(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	var lists []string
	w.api.OnWatch.Store(new(func(path, selector string) {
		mu.Lock()
		defer mu.Unlock()
		lists = append(lists, path[strings.LastIndex(path, "/")+1:]+" "+selector)
	}))
	w.restartController()
	w.running()
	mu.Lock()
	defer mu.Unlock()
	slices.Sort(lists)
	for _, list := range slices.Compact(lists) {
		resource, selector, _ := strings.Cut(list, " ")
		ourKind := strings.HasPrefix(resource, "worker") || strings.HasSuffix(resource, "connections") ||
			resource == "notifiers"
		if !ourKind && !strings.Contains(selector, "temporal.io/deployment-name") {
			t.Errorf("the controller watches all %s", resource)
		}
	}
	equal(t, "pods are watched", slices.ContainsFunc(lists, func(list string) bool {
		return strings.HasPrefix(list, "pods ")
	}), true)
}
