package e2e

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

// credentialFiles is a directory that an agent would keep up to date.
type credentialFiles struct {
	*world
	dir string
}

// newCredentialFiles outlives the test's own directories, because the controller is restarted after the test.
func (w *world) newCredentialFiles() credentialFiles {
	return credentialFiles{w, must(os.MkdirTemp(w.cluster.Dir, "credentials"))(w)}
}

func (c credentialFiles) path(name string) string { return filepath.Join(c.dir, name) }

func (c credentialFiles) put(name, content string) {
	c.check(os.WriteFile(c.path("new"), []byte(content), 0o600))
	c.check(os.Rename(c.path("new"), c.path(name)))
}

// giveCredential restarts the controller with the credential "production". Only the world's namespace may use it.
func (w *world) giveCredential(address, fields string) {
	w.args = append(w.args, fmt.Sprintf(
		"--credential={name: production, hostPort: %q, %s, allow: [{namespaces: [%s], temporalNamespaces: [default]}]}",
		address, fields, w.namespace))
	w.restartController()
}

// withControllerCredential is a Connection whose workers go through a proxy that needs no credentials.
func (w *world) withControllerCredential(address string) v1alpha1.ConnectionSpec {
	return v1alpha1.ConnectionSpec{
		HostPort: address, ControllerCredentialRef: &v1alpha1.CredentialReference{Name: "production"},
		Workers: &v1alpha1.WorkerConnection{HostPort: w.temporal.Address},
	}
}

func TestControllerReadsItsKeyFromAFile(t *testing.T) {
	w := newWorld(t, longRunning.option)
	server, files := w.newAPIKeyServer(), w.newCredentialFiles()
	files.put("ca.crt", server.root.certificate)
	w.giveCredential(server.Address, fmt.Sprintf("apiKeyFile: %s, caFile: %s", files.path("key"), files.path("ca.crt")))
	w.setConnection("temporal", w.withControllerCredential(server.Address))
	f := w.apply("orders")
	f.await(notReady(v1alpha1.ReasonAuthSecretInvalid), messageHas(`credential "production"`),
		messageHas(files.path("key")+`" cannot be read (no such file`))

	first := w.newKey(server)
	files.put("key", first+"\n")
	v1 := f.await(ready).TargetVersion.BuildID
	w.awaitConnection("temporal", "True", "")
	template := f.deployment(v1).Spec.Template
	equal(t, "the workers' address", addressOf(f, v1), w.temporal.Address)
	equal(t, "the workers' variables and volumes", len(template.Spec.Containers[0].Env)+len(template.Spec.Volumes), 5)

	var lastKey atomic.Value
	server.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		lastKey.Store(call.Header.Get("authorization")[0])
		return forward()
	})
	second, since, pod := w.newKey(server), f.statusCount(), f.pods(v1)[0].UID
	files.put("key", second)
	t.Logf("the new key was used after %s",
		w.eventually("the new key", func() bool { return lastKey.Load() == "Bearer "+second }))
	server.accepted.Delete("Bearer " + first)
	f.stays(ready)
	f.always(since, ready)
	equal(t, "the worker's pod", f.pods(v1)[0].UID, pod)

	files.put("key", w.newKey(nil)) // The server quotes a key that it refuses.
	f.await(messageHas("refuses the credentials"))
}

func TestControllerReadsItsCertificateFromFiles(t *testing.T) {
	w := newWorld(t)
	root, files := w.authority(nil, "root"), w.newCredentialFiles()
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
	issue := func(name string) {
		issued := w.clientIdentity(root, name, time.Time{})
		files.put("tls.crt", issued.certificate)
		files.put("tls.key", issued.key)
	}
	issue("first")
	files.put("ca.crt", root.certificate)
	w.giveCredential(server.Address, fmt.Sprintf(
		"serverName: temporal.example.test, certificateFile: %s, keyFile: %s, caFile: %s",
		files.path("tls.crt"), files.path("tls.key"), files.path("ca.crt")))

	// The workers have a certificate of their own, for the same server.
	own, connection := w.clientIdentity(root, "worker", time.Time{}), w.withControllerCredential(server.Address)
	w.putSecret(w.key("worker"), "tls.crt", own.certificate, "tls.key", own.key, "ca.crt", root.certificate)
	connection.Workers = &v1alpha1.WorkerConnection{
		MutualTLSSecretRef: &v1alpha1.SecretReference{Name: "worker"},
		TLS:                &v1alpha1.ConnectionTLS{ServerName: "temporal.example.test"},
	}
	w.setConnection("temporal", connection)
	f, _ := w.running(env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "/etc/temporal/tls/ca.crt"))
	since := f.statusCount()
	issue("second")
	t.Logf("the new certificate was used after %s",
		w.eventually("the new certificate", func() bool { return caller.Load() == "second" }))
	f.stays(ready)
	f.always(since, ready)
}

func TestTenantCannotBorrowTheControllersCredential(t *testing.T) {
	w := newWorld(t)
	server, files, other := w.newAPIKeyServer(), w.newCredentialFiles(), w.newNamespace()
	files.put("ca.crt", server.root.certificate)
	files.put("key", w.newKey(server))
	w.args = append(w.args, "--watch-namespaces="+w.namespace+","+other)
	w.giveCredential(server.Address, fmt.Sprintf("apiKeyFile: %s, caFile: %s", files.path("key"), files.path("ca.crt")))
	// The tenant's own server has a certificate from the same CA.
	own := w.proxy(local.Temporal, w.serverTLS(server.root, ""))
	own.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		t.Errorf("%s was sent to the tenant's server", call.Method)
		return forward()
	})
	server.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if text := fmt.Sprint(call.Header.Get("temporal-namespace"), call.Request); strings.Contains(text, "payroll") ||
			strings.Contains(text, other) {
			t.Errorf("the credential was used for %s", text)
		}
		return forward()
	})
	w.setConnection("temporal", w.withControllerCredential(server.Address))
	w.running() // The client for the credential is now open, and cached.
	refused := notReady(v1alpha1.ReasonCredentialNotAllowed)

	w.setConnection("redirected", w.withControllerCredential(own.Address))
	w.apply("redirected", connection("redirected"), replicas(0)).await(refused, messageHas("is only for "+server.Address))
	w.apply("curious", replicas(0), func(s *spec) { s.WorkerOptions.TemporalNamespace = "payroll" }).
		await(refused, messageHas(`for the Temporal namespace "payroll"`))

	// Another namespace gets the same answer as for a name that does not exist, also through a ClusterConnection.
	shared := &v1alpha1.ClusterConnection{
		ObjectMeta: metav1.ObjectMeta{Name: other}, Spec: w.withControllerCredential(server.Address),
	}
	w.create(shared)
	w.create(&v1alpha1.Connection{ObjectMeta: metav1.ObjectMeta{Namespace: other, Name: "temporal"}, Spec: shared.Spec})
	for name, ref := range map[string]v1alpha1.ConnectionReference{
		"own": {Name: "temporal"},
		"shared": {ObjectRef: &v1alpha1.ConnectionObjectReference{
			APIGroup: "temporal.io", Kind: "ClusterConnection", Name: other,
		}},
	} {
		stranger := w.manifest(name, replicas(0))
		stranger.Namespace, stranger.Spec.WorkerOptions.ConnectionRef = other, ref
		w.create(stranger)
		s := (&fixture{w, client.ObjectKeyFromObject(stranger)}).await(refused, messageHas(`has no credential "production"`))
		equal(t, "the message shows a path", strings.Contains(s.message(), files.dir), false)
	}

	for field, want := range map[string]string{
		"tls: {serverName: mine}":                       "controllerCredentialRef replaces",
		"tls: {caCertSecretRef: {name: mine}}":          "controllerCredentialRef replaces",
		"apiKeyFile: /var/run/secrets/token":            "unknown field",
		"workers: {controllerCredentialRef: {name: a}}": "unknown field",
	} {
		_, err := local.Kubectl(w.ctx, "apiVersion: temporal.io/v1alpha1\nkind: Connection\nmetadata: {name: a}\n"+
			"spec: {hostPort: 'a:1', controllerCredentialRef: {name: production}, "+field+"}",
			"create", "--dry-run=server", "-f", "-")
		w.contains(fmt.Sprint(err), want)
	}
}

func TestWorkersGetAServiceAccountToken(t *testing.T) {
	w := newWorld(t)
	w.create(&corev1.ServiceAccount{ObjectMeta: w.meta("orders")})
	server := w.newAPIKeyServer()
	var user atomic.Value
	// Like an authorizer in front of Temporal, this accepts the cluster's tokens for one audience.
	gateway := w.proxy(local.Temporal, w.serverTLS(server.root, ""))
	gateway.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{
			Token:     strings.TrimPrefix(strings.Join(call.Header.Get("authorization"), ""), "Bearer "),
			Audiences: []string{"temporal"},
		}}
		if local.Client.Create(w.ctx, review) != nil || !review.Status.Authenticated {
			return nil, errUnavailable
		}
		user.Store(review.Status.User.Username)
		return forward()
	})
	w.putSecret(w.key("api-key"), "key", w.newKey(server))
	w.putSecret(w.key("ca"), "ca.crt", server.root.certificate)
	connection := server.connection()
	w.setConnection("temporal", connection)
	f, v1 := w.running(func(s *spec) { s.Template.Spec.ServiceAccountName = "orders" })

	connection.ServiceAccountToken = &v1alpha1.ServiceAccountToken{Audience: "temporal"}
	connection.Workers = &v1alpha1.WorkerConnection{HostPort: gateway.Address, TLS: connection.TLS}
	w.setConnection("temporal", connection)
	f.awaitVariable(v1, 1, "TEMPORAL_ADDRESS", gateway.Address)
	equal(t, "a workflow runs on", f.result(f.start("orders", order{})), v1)
	equal(t, "the workers' user", user.Load(), any("system:serviceaccount:"+w.namespace+":orders"))
	pod := f.pods(v1)[0]
	equal(t, "the pod has the controller's key",
		slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool {
			return v.ValueFrom != nil
		}), false)

	// A change of only the controller's credentials restarts no worker.
	w.putSecret(w.key("another"), "key", w.newKey(server))
	connection.APIKeySecretRef.Name = "another"
	w.setConnection("temporal", connection)
	w.awaitConnection("temporal", "True", "")
	f.await(ready)
	f.stays(ready)
	equal(t, "the worker's pod", f.pods(v1)[0].UID, pod.UID)
}
