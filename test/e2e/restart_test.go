package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

func restartedDatabase(s *spec) {
	variablesFrom(workload.Secret, "database")(s)
	onChange(workload.Secret, "database", v1alpha1.ConfigurationRestart)(s)
}

func restartOf(build string, phase v1alpha1.RestartPhase) predicate {
	return predicate{fmt.Sprintf("the restart of %s to be %q", build, phase), func(s status) bool {
		restart := s.version(build).Restart
		return restart == nil && phase == "" || restart != nil && restart.Phase == phase
	}}
}

// rotate gives the Secret a new password, and any other variables.
func (w *world) rotate(pairs ...string) (password string) {
	password = rand.Text()
	w.promises.forbidInOutput(password)
	w.putSecret(w.key("database"), append(pairs, "PASSWORD", password)...)
	return password
}

// podsWith returns the names of the running pods that have this password.
func (f *fixture) podsWith(password string, builds ...string) string {
	var names []string
	for _, build := range builds {
		for _, pod := range f.pods(build) {
			if variableOf(pod, "PASSWORD") == password {
				names = append(names, pod.Name)
			}
		}
	}
	return strings.Join(names, " ")
}

// awaitFingerprint waits until the controller has recorded the content of a version's Secret, and returns the record.
func (f *fixture) awaitFingerprint(build string, otherThan state.Fingerprint) (fingerprint state.Fingerprint) {
	f.Helper()
	f.eventually("a fingerprint for "+build, func() bool {
		for _, revision := range f.revisions(build) {
			fingerprint = state.RecordOf(&revision).Fingerprints["Secret/database"]
		}
		return fingerprint != "" && fingerprint != otherThan
	})
	return fingerprint
}

func TestRotatedSecretReachesEveryLiveVersion(t *testing.T) {
	w := newWorld(t, longRunning.option)
	first := w.rotate()
	f, v1 := w.running(restartedDatabase, replicas(2), func(s *spec) { s.MinReadySeconds = 1 })
	pinned := f.pin(v1)
	v2 := f.release(image("v2"))
	waiting := f.start("orders", order{AwaitApproval: true})
	f.await(podsOf(v1, 2), podsOf(v2, 2))
	before, settings := f.podsWith(first, v1, v2), f.deployment(v1).Spec

	// Neither new metadata nor a new key is a change.
	fingerprint, since := f.awaitFingerprint(v2, ""), f.statusCount()
	w.kubectl("", "annotate", "secret/database", "example.test/synced=now")
	w.kubectl("", "delete", "secret/"+credentials.HashKeySecret)
	w.restartController()
	f.awaitFingerprint(v2, fingerprint)
	w.throughout(state.QuietTime+2*time.Second, "no restart", func() bool { return f.podsWith(first, v1, v2) == before })

	// With this content a worker is ready, and never polls.
	w.rotate("START_DELAY", "1h")
	s := f.await(degraded(v1alpha1.ReasonRestartStopped), restartOf(v1, v1alpha1.RestartWaiting))
	w.contains(s.problem(v1alpha1.ReasonRestartStopped), v2, "Secret/database", "is ready, but does not poll")
	equal(t, "the pods with the first password", f.podsWith(first, v1, v2), before)
	equal(t, "pods", len(f.pods(v1))+len(f.pods(v2)), 5)
	w.expectCLI(0, "get orders", "restart Stopped, for Secret/database")

	second := w.rotate()
	f.awaitVariable(v2, 2, "PASSWORD", second)
	f.awaitVariable(v1, 2, "PASSWORD", second)
	s = f.await(notDegraded, restartOf(v1, ""), restartOf(v2, ""))
	f.always(since, ready)
	f.expectEvents(v1alpha1.ReasonVersionRestarted, 2)
	equal(t, "versions", s.VersionCount, 2)
	equal(t, "the pinned workflow finishes on", f.approve(pinned), v1)
	equal(t, "the waiting workflow finishes on", f.approve(waiting), v2)
	after := f.deployment(v1).Spec
	after.Template = settings.Template
	equal(t, "the Deployment's settings", after.String(), settings.String())

	stored := w.kubectl("", "get", "workerdeployments,deployments,replicasets,pods,controllerrevisions,configmaps,events",
		"-o", "json")
	for _, text := range []string{
		second, base64.StdEncoding.EncodeToString([]byte(second)), fmt.Sprintf("%.6x", sha256.Sum256([]byte(second))),
	} {
		equal(t, "an object has the password or its plain hash", strings.Contains(stored, text), false)
	}
	equal(t, "Secrets", w.kubectl("", "get", "secrets", "-o", "jsonpath={..metadata.name}"),
		"database "+credentials.HashKeySecret)
}

func TestStoppedRestartIsCancelledOrOverruled(t *testing.T) {
	w := newWorld(t, longRunning.option)
	first := w.rotate()
	// An identity without the pod's name leaves only the heartbeats as evidence.
	f, v1 := w.running(restartedDatabase, env("HOSTNAME", "worker"), frequentHeartbeats)
	f.awaitFingerprint(v1, "")
	second := w.rotate()
	f.awaitVariable(v1, 1, "PASSWORD", second)
	f.await(restartOf(v1, ""))
	pod := f.podsWith(second, v1)

	w.rotate("TEMPORAL_CONFIG_FILE", "/")
	f.await(ready, restartOf(v1, v1alpha1.RestartStopped))
	w.contains(f.status().problem(v1alpha1.ReasonRestartStopped), "CrashLoopBackOff", "rollcall restart orders")
	f.write(func(s *spec) { s.Configuration = nil })
	f.awaitVariable(v1, 1, "PASSWORD", second)
	equal(t, "the pod after the restart was cancelled", f.podsWith(second, v1), pod)

	w.putSecret(w.key("database"), "PASSWORD", first)
	f.write(onChange(workload.Secret, "*", v1alpha1.ConfigurationRestart))
	f.await(ready, notDegraded)
	f.awaitFingerprint(v1, "")
	third := w.rotate("START_DELAY", "1h")
	f.await(restartOf(v1, v1alpha1.RestartStopped))
	w.expectCLI(0, "restart orders --build "+v1)
	f.awaitVariable(v1, 1, "PASSWORD", third)
	f.await(restartOf(v1, ""), notReady(v1alpha1.ReasonNoActivePollers))
}
