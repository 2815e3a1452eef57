package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/test/intercept"
)

// groups replaces the pod template with worker groups. The arguments are alternating group names and image
// tags. The group "flows" polls the queue "orders". Every other group polls a queue with the group's name.
func (w *world) groups(namesAndTags ...string) change {
	return func(s *spec) {
		s.Template, s.Replicas, s.WorkerGroups = nil, nil, nil
		for i := 0; i < len(namesAndTags); i += 2 {
			name := namesAndTags[i]
			pod := w.manifest(strings.Replace(name, "flows", "orders", 1), image(namesAndTags[i+1])).Spec.Template
			s.WorkerGroups = append(s.WorkerGroups, v1alpha1.WorkerGroup{
				Name: name, Deployment: v1alpha1.DeploymentSpec{Replicas: new(int32(1)), Template: *pod},
			})
		}
	}
}

func TestTwoGroupsRollOutAsOneVersion(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running(w.groups("gpu", "v1-activitiesonly", "flows", "v1"), gate(""), sunset("0s", "0s"))
	groups := f.status().CurrentVersion.WorkerGroups
	equal(t, "groups", groups[0].Name+" "+groups[1].Name, "flows gpu")
	w.contains(groups[1].Deployment.Name, "orders-gpu-v1-")
	pinned := f.start("orders", order{AwaitApproval: true, PackingQueue: w.queue("gpu")})
	f.awaitPinned(v1, pinned)

	stuck := f.edit(w.groups("gpu", "v2-unpullable", "flows", "v2"))
	otherGroupPolls := predicate{"the other group", func(s status) bool {
		return s.TargetVersion.Pods.Ready == 1 && len(s.TargetVersion.TaskQueues) == 1
	}}
	f.await(messageHas(`Group "gpu" of version `+stuck+` has no ready pods: container "worker" cannot pull`),
		otherGroupPolls)
	f.stays(versionIs(v1, v1alpha1.VersionCurrent))
	f.expectEvents(v1alpha1.ReasonGateWorkflowStarted, 1)

	v2 := f.release(w.groups("gpu", "v2-activitiesonly", "flows", "v2"))
	equal(t, "a new workflow's activity runs on", f.result(f.start("orders", order{PackingQueue: w.queue("gpu")})), v2)
	equal(t, "the pinned workflow's activity runs on", f.approve(pinned), v1)
	f.await(gone(v1), gone(stuck))
	equal(t, "Deployments of v1", len(f.deployments(v1)), 0)

	heal := w.temporal.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if poll, ok := call.Request.(poll); ok && strings.Contains(poll.GetIdentity(), "orders-gpu-") {
			return nil, errUnavailable
		}
		return forward()
	})
	f.await(noPollers, messageHas(`Group "gpu" of version `+v2+" has ready pods"))
	heal()
	f.await(ready)
}

func TestGroupsChangeInPlaceUnderACustomBuildID(t *testing.T) {
	w := newWorld(t)
	f, build := w.running(w.groups("flows", "v1"), customBuild("stable"))
	f.release(w.groups("flows", "v1", "gpu", "v1-activitiesonly"))
	f.await(predicate{"the new group's queue", func(s status) bool { return len(s.CurrentVersion.TaskQueues) == 2 }})
	equal(t, "Deployments", len(f.deployments(build)), 2)

	since := f.statusCount()
	f.write(w.groups("flows", "v1", "renamed", "v1-unpullable"))
	f.await(messageHas(`Group "renamed"`), messageHas("cannot pull"))
	f.awaitReconciles(2)
	equal(t, "Deployments, while a new group cannot start", len(f.deployments(build)), 3)
	f.release(w.groups("flows", "v1"))
	f.await(predicate{"one group and its queue", func(s status) bool {
		return len(s.CurrentVersion.WorkerGroups) == 1 && len(s.CurrentVersion.TaskQueues) == 1
	}})
	equal(t, "Deployments", len(f.deployments(build)), 1)
	f.always(since, available)

	f.write(func(s *spec) { s.Template, s.WorkerGroups = &s.WorkerGroups[0].Deployment.Template, nil })
	f.await(stalled(v1alpha1.ReasonInvalidSpec), messageHas("cannot switch between workerGroups"), available)
}

func TestTemplateMovesIntoSpecDeployment(t *testing.T) {
	w := newWorld(t)
	f, v1 := w.running()
	pod := f.pods(v1)[0].UID
	equal(t, "the build", f.release(func(s *spec) {
		s.Deployment = &v1alpha1.DeploymentSpec{
			Template: *s.Template, Replicas: s.Replicas, Strategy: appsv1.DeploymentStrategy{Type: "Recreate"},
		}
		s.Template, s.Replicas, s.DeploymentLabels = nil, nil, map[string]string{"team": "shop"}
	}), v1)
	equal(t, "the pod", f.pods(v1)[0].UID, pod)
	equal(t, "in place", string(f.deployment(v1).Spec.Strategy.Type)+" "+f.deployment(v1).Labels["team"], "Recreate shop")

	f.release(func(s *spec) {
		s.DeploymentLabels, s.Deployment.Replicas, s.Deployment.Strategy = nil, new(int32(2)), appsv1.DeploymentStrategy{}
		s.DrainingDeployment = &v1alpha1.DrainingDeployment{Replicas: new(int32(0))}
	})
	equal(t, "in place again", string(f.deployment(v1).Spec.Strategy.Type)+" "+f.deployment(v1).Labels["team"],
		"RollingUpdate ")
	f.pin(v1)
	v2 := f.release(func(s *spec) { s.Deployment.Template.Spec.Containers[0].Image = "example.test/orders:v2" })
	f.await(podsOf(v2, 2), podsOf(v1, 1))
}

func TestClusterConnectionAndABinaryGateInput(t *testing.T) {
	w := newWorld(t)
	server := w.newAPIKeyServer()
	w.putSecret(w.key("api-key"), "key", w.newKey(server))
	w.putSecret(w.key("ca"), "ca.crt", server.root.certificate)
	w.create(&v1alpha1.ClusterConnection{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Spec: server.connection()})
	w.create(&corev1.ConfigMap{ObjectMeta: w.meta("input"), BinaryData: map[string][]byte{"order": {0x08, 0xff}}})
	var sent atomic.Value
	server.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		if start, ok := call.Request.(*workflowservice.StartWorkflowExecutionRequest); ok {
			payload := start.GetInput().GetPayloads()[0]
			sent.Store(fmt.Sprintf("%s %s %x", payload.GetMetadata()["encoding"],
				payload.GetMetadata()["messageType"], payload.GetData()))
			start.Input = nil // The sample worker cannot decode this message type.
		}
		return forward()
	})
	f, _ := w.running(gate(""), func(s *spec) {
		s.WorkerOptions.ConnectionRef = v1alpha1.ConnectionReference{
			ObjectRef: &v1alpha1.ConnectionObjectReference{Kind: "ClusterConnection", Name: w.namespace},
		}
		s.Rollout.Gate.Encoding, s.Rollout.Gate.MessageType = v1alpha1.EncodingProtobufBinary, "orders.v1.Order"
		s.Rollout.Gate.InputFrom = &v1alpha1.GateInputSource{
			ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: "input"}, Key: "order",
			},
		}
	})
	equal(t, "the payload", sent.Load(), "binary/protobuf orders.v1.Order 08ff")
	equal(t, "observed", f.status().ObservedConnectionRef.ObjectRef.Name, w.namespace)

	w.forbid("clusterconnections")
	w.restartController()
	f.await(notReady(v1alpha1.ReasonClusterConnectionUnsupported))
}

func TestSharedSettingsAndATemplateForOneGroup(t *testing.T) {
	w := newWorld(t, variables("ALLOWED_KINDS=horizontalpodautoscaler"))
	labelled := func(labels map[string]string) change { return func(s *spec) { s.DeploymentLabels = labels } }
	f, v1 := w.running(w.groups("flows", "v1", "gpu", "v1-activitiesonly"),
		labelled(map[string]string{"team": "a", "old": "a"}),
		func(s *spec) {
			s.DrainingDeployment = &v1alpha1.DrainingDeployment{Replicas: new(int32(1))}
			s.WorkerGroups[0].Deployment.Replicas = new(int32(2))
		})
	w.template("scaler", hpaTemplate, "workerGroup: gpv")
	w.awaitTemplate("scaler", "False WorkerGroupNotFound", `no worker group "gpv"; use one of: flows, gpu`)
	w.template("scaler", hpaTemplate, "workerGroup: gpu")
	w.awaitTemplate("scaler", "True AllVersionsApplied", "")
	equal(t, "the copy's group", w.awaitRendered(hpaKind, v1)[0].GetLabels()["temporal.io/worker-group"], "gpu")

	f.pin(v1)
	v2 := f.release(w.groups("flows", "v2", "gpu", "v2-activitiesonly"),
		func(s *spec) { s.WorkerGroups[0].Deployment.Replicas = new(int32(2)) })
	f.await(podsOf(v1, 2), podsOf(v2, 3))
	// The annotation is how temporal-worker-controller remembers a label that has since left the spec.
	for _, deployment := range f.deployments(v1) {
		w.check(local.Client.Patch(w.ctx, &deployment, mergePatch([]byte(`{"metadata": {"labels": {"stale": "a", "own": "a"},
"annotations": {"temporal.io/managed-deployment-labels": "stale,team"}}}`))))
	}
	f.write(labelled(map[string]string{"team": "b"}))
	for build, want := range map[string]string{v1: "team=b,own,!old,!stale", v2: "team=b,!old"} {
		w.eventually(fmt.Sprintf("the labels %s on both Deployments of %s", want, build), func() bool {
			selector := "--selector=temporal.io/build-id=" + build + "," + want
			return w.kubectl("", "get", "deployments", selector, "-o", "jsonpath={.items[*].kind}") == "Deployment Deployment"
		})
	}
}
