package incumbent_test

import (
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

func TestHeld(t *testing.T) {
	renewed := metav1.NowMicro()
	lease := coordinationv1.LeaseSpec{
		HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(15)), RenewTime: &renewed,
	}
	if !incumbent.Held(lease, renewed.Add(14*time.Second)) || incumbent.Held(lease, renewed.Add(15*time.Second)) {
		t.Error("a Lease is held for exactly its duration")
	}
	if lease.HolderIdentity = new(""); incumbent.Held(lease, renewed.Time) {
		t.Error("a Lease that was released is not held")
	}
}

func TestFormerIdentities(t *testing.T) {
	for identity, want := range map[string][]string{
		"release/system/0b7e5c1a-1111-4222-8333-123456789abc": {"release/system", incumbent.Name},
		"release/system": {incumbent.Name},
	} {
		if got := incumbent.FormerIdentities(identity); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", identity, got)
		}
	}
}

func TestLeaderServes(t *testing.T) {
	all, some := incumbent.Leader{}, incumbent.Leader{Namespaces: []string{"shop"}}
	if !all.Serves("mail") || !some.Serves("mail", "shop") || !some.Serves() || some.Serves("mail") {
		t.Error("a leader serves the namespaces that it lists, or all if it lists none")
	}
}
