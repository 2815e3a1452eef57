package observe

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/internal/rollout/steering"
	"github.com/rollcall/rollcall/internal/state"
)

// requesterPolicy names the admission policy that verifies the names in steering requests, and its binding.
const requesterPolicy = "rollcall-requester"

// policyCheck has the last answer to whether that policy is installed. All objects share it.
type policyCheck = atomic.Pointer[state.Reading[bool]]

// readRequesterPolicy reads for each new request with a name, and from time to time for a step that needs the policy.
func (r *reader) readRequesterPolicy(ctx context.Context) {
	s, last := r.Snapshot, r.requesterPolicy.Load()
	isNew := func(request steering.Request) bool {
		return request.By != "" && request.AnsweredIn(steering.Answers(s)) == nil
	}
	hasNewName := slices.ContainsFunc(steering.ParseRequests(s.Spec.Annotations), isNew)
	if !hasNewName && s.NextRequiredApproval() == nil {
		return
	}
	if hasNewName || last == nil || time.Since(last.At) >= state.SlowPollInterval {
		err := r.getPolicyObject(ctx, "ValidatingAdmissionPolicy")
		if err == nil {
			err = r.getPolicyObject(ctx, "ValidatingAdmissionPolicyBinding")
		}
		// After any other error, the last answer stays.
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			last = new(state.Found(err == nil, time.Now()))
			r.requesterPolicy.Store(last)
		}
	}
	s.NamesVerified = last != nil && last.Value
}

func (r *reader) getPolicyObject(ctx context.Context, kind string) error {
	return r.Kubernetes.Live.Get(ctx, client.ObjectKey{Name: requesterPolicy}, &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "admissionregistration.k8s.io/v1", Kind: kind},
	})
}
