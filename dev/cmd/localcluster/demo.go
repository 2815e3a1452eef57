package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// story is the demo. All that it says of the cluster it reads from the real status and events.
type story struct {
	stage
	narrator *narrator
	orders   *orders
	object   v1alpha1.WorkerDeployment
}

func demo(ctx context.Context, c stage) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	orders, err := newOrders(c.Temporal)
	if err != nil {
		return err
	}
	defer orders.close()
	s := &story{stage: c, narrator: newNarrator(c.Client), orders: orders}
	for _, chapter := range []func(context.Context) error{s.firstVersion, s.upgrade, s.brokenGate, s.badRelease} {
		if err := chapter(ctx); err != nil {
			return err
		}
	}
	fmt.Println("\nThat is all. \"make dev\" leaves the same cluster running, to try it yourself.")
	return nil
}

func (s *story) firstVersion(ctx context.Context) error {
	s.narrator.chapter("1. Apply examples/manifests/orders.yaml, with the image orders:v1.")
	if _, err := s.Kubectl(ctx, "", "apply", "-f", "examples/manifests/orders.yaml"); err != nil {
		return err
	}
	if err := s.until(ctx, s.ready); err != nil {
		return err
	}
	s.orders.keepFlowing(ctx)
	return s.show(ctx, "get")
}

func (s *story) upgrade(ctx context.Context) error {
	v1 := s.object.Status.CurrentVersion.BuildID
	s.narrator.chapter("2. One order waits for approval, pinned to " + v1 + ". Change the image to orders:v2.")
	if err := s.orders.openPinned(ctx); err != nil {
		return err
	}
	if err := s.release(ctx, "v2", func() bool { return s.object.Status.TargetVersion.RampPercentage != nil }); err != nil {
		return err
	}
	s.orders.tally()
	if err := s.until(ctx, func() bool {
		counts := s.object.Status.TargetVersion.Analysis
		return counts == nil || counts.Target.Started >= 10
	}); err != nil {
		return err
	}
	if err := errors.Join(s.show(ctx, "get"), s.midRamp(ctx)); err != nil {
		return err
	}
	if err := s.until(ctx, s.ready); err != nil {
		return err
	}
	s.narrator.say("Orders", "During the step: "+s.orders.tally())
	if err := s.until(ctx, func() bool { return s.object.Status.DeprecatedVersions[0].KeptBy != "" }); err != nil {
		return err
	}
	s.narrator.say("Status", v1+" is kept by "+s.object.Status.DeprecatedVersions[0].KeptBy+".")

	s.narrator.chapter("3. Approve the waiting order.")
	build, err := s.orders.approvePinned(ctx)
	if err != nil {
		return err
	}
	s.narrator.say("Orders", "It finished on "+build+".")
	if err := s.until(ctx, func() bool {
		return len(s.object.Status.DeprecatedVersions) == 0 || s.object.Status.DeprecatedVersions[0].Deployment == nil
	}); err != nil {
		return err
	}
	return s.show(ctx, "history")
}

func (s *story) brokenGate(ctx context.Context) error {
	s.narrator.chapter("4. Release orders:v3-gatefails, which has a bug.")
	s.orders.tally()
	if err := s.release(ctx, "v3-gatefails", s.stalled); err != nil {
		return err
	}
	s.narrator.say("Orders", "Since that release: "+s.orders.tally())
	return errors.Join(s.show(ctx, "why"), s.orders.failure())
}

func (s *story) badRelease(ctx context.Context) error {
	s.narrator.chapter("5. Release orders:v4-ordersfail, whose bug gets past the gate.")
	if err := s.release(ctx, "v4-ordersfail", s.stalled); err != nil {
		return err
	}
	if s.object.Status.TargetVersion.Analysis == nil {
		return fmt.Errorf("the release was not withdrawn: %+v", s.object.Status.Conditions)
	}
	err := s.show(ctx, "get")
	s.narrator.say("Orders", "Since that release: "+s.orders.tally())
	return err
}

func (s *story) stalled() bool {
	return meta.IsStatusConditionTrue(s.object.Status.Conditions, string(v1alpha1.ConditionStalled))
}

// release changes the image, and narrates until the status is as wanted.
func (s *story) release(ctx context.Context, tag string, wanted func() bool) error {
	_, err := s.Kubectl(ctx, "", "patch", "workerdeployment", "orders", "--type=json", "--patch",
		`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.test/orders:`+tag+`"}]`)
	if err != nil {
		return err
	}
	return s.until(ctx, wanted)
}

func (s *story) ready() bool {
	return meta.IsStatusConditionTrue(s.object.Status.Conditions, string(v1alpha1.ConditionReady))
}

// until narrates until the status of the present generation is as wanted.
func (s *story) until(ctx context.Context, wanted func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		s.object = v1alpha1.WorkerDeployment{}
		if err := s.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "orders"}, &s.object); err != nil {
			return false, err
		}
		return s.object.Status.ObservedGeneration == s.object.Generation && wanted(), s.narrator.catchUp(ctx)
	})
	if err != nil {
		return fmt.Errorf("the demo is stuck: %w; the conditions are %+v", err, s.object.Status.Conditions)
	}
	return nil
}

// show runs a command of the plugin.
func (s *story) show(ctx context.Context, verb string) error {
	screen, err := s.Rollcall(ctx, "", verb, "orders")
	if err == nil {
		err = s.narrator.catchUp(ctx)
	}
	s.narrator.quote("kubectl rollcall "+verb+" orders", screen)
	return err
}
