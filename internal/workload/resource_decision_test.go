package workload_test

import (
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

func TestWhichDeploymentsGetACopyOfATemplate(t *testing.T) {
	type spec = v1alpha1.WorkerResourceTemplateSpec
	host := func(status v1alpha1.VersionStatus) workload.Host {
		return workload.Host{Known: true, Version: v1alpha1.DeprecatedVersion{Version: v1alpha1.Version{Status: status}}}
	}
	retired, gpu := host(v1alpha1.VersionDrained), host(v1alpha1.VersionCurrent)
	retired.Version.EligibleForDeletion, gpu.Group = true, "gpu"
	draining := spec{VersionStatuses: []v1alpha1.VersionStatus{v1alpha1.VersionDraining, v1alpha1.VersionDrained}}
	for name, c := range map[string]struct {
		spec   spec
		scales bool
		host   workload.Host
		want   workload.ResourceDecision
	}{
		"any version":                       {spec{}, true, host(v1alpha1.VersionInactive), workload.ResourceWanted},
		"a retired one, of an autoscaler":   {spec{}, true, retired, workload.ResourceUnwanted},
		"even if its status is listed":      {draining, true, retired, workload.ResourceUnwanted},
		"a retired one, of anything else":   {spec{}, false, retired, workload.ResourceWanted},
		"a status that is listed":           {draining, true, host(v1alpha1.VersionDraining), workload.ResourceWanted},
		"one that is not":                   {draining, true, host(v1alpha1.VersionCurrent), workload.ResourceUnwanted},
		"an unknown status":                 {spec{}, true, workload.Host{}, workload.ResourceUnchanged},
		"the target, whatever its status":   {spec{}, true, workload.Host{IsTarget: true}, workload.ResourceWanted},
		"unless the template depends on it": {draining, true, workload.Host{IsTarget: true}, workload.ResourceUnchanged},
		"a group that is listed":            {spec{WorkerGroups: []string{"gpu"}}, true, gpu, workload.ResourceWanted},
		"a group that is not":               {spec{WorkerGroups: []string{"default"}}, true, gpu, workload.ResourceUnwanted},
		"no group, under the name default": {
			spec{WorkerGroups: []string{"default"}}, true, host(v1alpha1.VersionCurrent), workload.ResourceWanted,
		},
		"another group, whatever its status": {
			spec{WorkerGroups: []string{"gpu"}}, true, workload.Host{}, workload.ResourceUnwanted,
		},
	} {
		if got := workload.DecideResource(c.spec, c.scales, c.host); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
