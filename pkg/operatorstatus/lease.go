package operatorstatus

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apply "k8s.io/client-go/applyconfigurations/coordination/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const (
	renewInterval = 9 * time.Second
	// Readers consider the controller stopped if the Lease was not renewed for this long.
	leaseSeconds = 40
)

type heartbeat struct {
	leases         coordination.LeaseInterface
	namespace      string
	name, identity string
	renewed        time.Time
}

func newHeartbeat(r *Reporter) (*heartbeat, error) {
	client, err := coordination.NewForConfig(r.Config)
	if err != nil {
		return nil, err
	}
	return &heartbeat{
		leases: client.Leases(r.Object.Namespace), namespace: r.Object.Namespace, name: r.Object.Name, identity: r.Identity,
	}, nil
}

func (h *heartbeat) renew(ctx context.Context) error {
	now := time.Now()
	if now.Sub(h.renewed) < renewInterval {
		return nil
	}
	lease := apply.Lease(h.name, h.namespace).WithSpec(apply.LeaseSpec().
		WithHolderIdentity(h.identity).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NewMicroTime(now)))
	if _, err := h.leases.Apply(ctx, lease, metav1.ApplyOptions{FieldManager: h.name, Force: true}); err != nil {
		return err
	}
	h.renewed = now
	return nil
}
