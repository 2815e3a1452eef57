package rollout_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	. "github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// grouped makes v2 the only version, current under a custom build ID, with a ready pod in each of these groups.
func (s scene) grouped(names ...workload.GroupName) version {
	s.finished()
	s.Versions = s.Versions[1:]
	v, plain := s.v("v2"), s.Spec.Groups[0]
	pods := v.Groups[0].Pods
	s.Spec.CustomBuildID, s.Spec.Groups, v.Groups, v.Record.JoinedGroups = "v2", nil, nil, names
	for _, name := range names {
		plain.Name = name
		s.Spec.Groups = append(s.Spec.Groups, plain)
		g := v.Include(name)
		g.Deployment, g.Pods = s.Spec.Worker.Render("v2", plain, theConnection), pods
		g.Deployment.Name, g.Deployment.Status = "orders-"+string(name), appsv1.DeploymentStatus{AvailableReplicas: 1}
		delete(g.Deployment.Spec.Template.Annotations, workload.AnnotationTemplateHash)
	}
	delete(pods[0].Annotations, workload.AnnotationTemplateHash)
	return v
}

func TestGroups(t *testing.T) {
	dropLast := func(s scene) { s.Spec.Groups = s.Spec.Groups[:len(s.Spec.Groups)-1] }
	withOwnQueue := func(s scene) {
		s.grouped("flows", "gpu").polls(now, refundsQueue)
		s.Queues[refundsQueue] = Found(QueueState{LastPoll: map[BuildID]time.Time{"v2": now}, Pollers: map[BuildID][]string{"v2": {"1@orders-gpu-5d9c7b4f6-x2k44@"}}}, now)
	}
	decideAll(t, []situation{
		{name: "all groups run", arrange: func(s scene) { s.grouped("flows", "gpu") }},
		{name: "a release waits for every group", holds: held(HoldPods), says: `Group "gpu" of version v2 has no ready pods`, arrange: func(s scene) {
			s.grouped("flows", "gpu").Groups[1].Pods = nil
			s.Routing.Value.Current = ""
		}},
		{name: "but not for one that is meant to have no pods", does: "make v2 current", arrange: func(s scene) {
			gpu := s.grouped("flows", "gpu").Groups[1]
			gpu.Deployment.Spec.Replicas, gpu.Pods, s.Spec.Groups[1].Spec.Replicas, s.Routing.Value.Current = new(int32(0)), nil, new(int32(0)), ""
		}},
		{name: "a group that joins in place keeps the version from being done", holds: held(HoldPods), says: `Group "gpu"`, arrange: func(s scene) {
			v := s.grouped("flows", "gpu")
			v.Record.JoinedGroups, v.Groups[1].Pods = v.Record.JoinedGroups[:1], nil
		}},
		{name: "one that had joined and lost its pod does not", arrange: func(s scene) { s.grouped("flows", "gpu").Groups[1].Pods = nil }},
		{name: "a group that leaves is deleted", does: "delete Deployment orders-gpu", arrange: func(s scene) { s.grouped("flows", "gpu"); dropLast(s) }},
		{name: "but not while another joins, which may be its new name", holds: held(HoldPods), says: `Group "cuda"`, arrange: func(s scene) {
			v := s.grouped("cuda", "gpu")
			v.Record.JoinedGroups, v.Groups[0].Pods = nil, nil
			dropLast(s)
		}},
		{name: "nor while Temporal cannot be read", holds: held(HoldUnknown), arrange: func(s scene) {
			s.grouped("flows", "gpu")
			dropLast(s)
			s.Routing = Failed[Routing](outage)
		}},
		{name: "nor before its own queues are on record", looksIn: 100 * time.Millisecond, arrange: func(s scene) { withOwnQueue(s); dropLast(s) }},
		{name: "and then it is", does: "delete Deployment orders-gpu", arrange: func(s scene) { withOwnQueue(s); dropLast(s); s.save() }},
		{name: "a setting changes in place", does: "update Deployment orders-flows", arrange: func(s scene) { s.grouped("flows"); s.Spec.Groups[0].Spec.MinReadySeconds = 5 }},
		{name: "and not again, where a policy undoes that", arrange: func(s scene) {
			before := s.grouped("flows").Groups[0].Deployment
			s.Spec.Groups[0].Spec.MinReadySeconds = 5
			outcomes := succeed(Decide(s.Snapshot).Actions)
			outcomes[0].Deployment = before
			s.Apply(outcomes)
		}},
	})
}

func TestWhichDeploymentsGetACopyOfATemplate(t *testing.T) {
	type spec = v1alpha1.WorkerResourceTemplateSpec
	host := func(status v1alpha1.VersionStatus) Host {
		return Host{Known: true, Version: v1alpha1.DeprecatedVersion{Version: v1alpha1.Version{Status: status}}}
	}
	retired, gpu := host(v1alpha1.VersionDrained), host(v1alpha1.VersionCurrent)
	retired.Version.EligibleForDeletion, gpu.Group = true, "gpu"
	draining := spec{VersionStatuses: []v1alpha1.VersionStatus{v1alpha1.VersionDraining, v1alpha1.VersionDrained}}
	for name, c := range map[string]struct {
		spec   spec
		scales bool
		host   Host
		want   CopyVerdict
	}{
		"any version":                        {spec{}, true, host(v1alpha1.VersionInactive), CopyWanted},
		"a retired one, of an autoscaler":    {spec{}, true, retired, CopyUnwanted},
		"even if its status is listed":       {draining, true, retired, CopyUnwanted},
		"a retired one, of anything else":    {spec{}, false, retired, CopyWanted},
		"a status that is listed":            {draining, true, host(v1alpha1.VersionDraining), CopyWanted},
		"one that is not":                    {draining, true, host(v1alpha1.VersionCurrent), CopyUnwanted},
		"an unknown status":                  {spec{}, true, Host{}, CopyStays},
		"the target, whatever its status":    {spec{}, true, Host{IsTarget: true}, CopyWanted},
		"unless the template depends on it":  {draining, true, Host{IsTarget: true}, CopyStays},
		"a group that is listed":             {spec{WorkerGroups: []string{"gpu"}}, true, gpu, CopyWanted},
		"a group that is not":                {spec{WorkerGroups: []string{"default"}}, true, gpu, CopyUnwanted},
		"no group, under the name default":   {spec{WorkerGroups: []string{"default"}}, true, host(v1alpha1.VersionCurrent), CopyWanted},
		"another group, whatever its status": {spec{WorkerGroups: []string{"gpu"}}, true, Host{}, CopyUnwanted},
	} {
		if got := JudgeCopy(c.spec, c.scales, c.host); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
