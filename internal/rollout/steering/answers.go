package steering

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// Unanswered reports whether an object has a request that the controller has not answered yet.
func Unanswered(annotations map[string]string, answers []v1alpha1.Answer) bool {
	return slices.ContainsFunc(ParseRequests(annotations), func(r Request) bool { return r.AnsweredIn(answers) == nil })
}

var errCreatedWithObject = errors.New("the request was already there when the object was created, " +
	"as after a restore; to ask again, change its at=")

// Answers returns the answers to the object's requests, oldest request first. It looks in the status too, because the
// version whose record holds an answer may be deleted.
//
// A request on a new object comes from an export of an earlier object, and was meant for that one. It is refused.
func Answers(s *state.Snapshot) []v1alpha1.Answer {
	answers := slices.Clone(s.StoredStatus.Answers)
	for _, v := range s.Versions {
		answers = append(answers, v.Record.Answers...)
	}
	if s.NoStatusYet {
		for _, request := range ParseRequests(s.Spec.Annotations) {
			answer := newAnswer(s, request, "", errCreatedWithObject)
			answer.Verified = false // The admission policy does not check a new object.
			answers = append(answers, answer)
		}
	}
	return stillRequested(s, answers)
}

// stillRequested drops each answer whose annotation has been removed or changed.
func stillRequested(s *state.Snapshot, answers []v1alpha1.Answer) (kept []v1alpha1.Answer) {
	if len(answers) == 0 {
		return nil
	}
	for _, request := range ParseRequests(s.Spec.Annotations) {
		if answer := request.AnsweredIn(answers); answer != nil {
			kept = append(kept, *answer)
		}
	}
	return kept
}

func newAnswer(s *state.Snapshot, request Request, message string, refusal error) v1alpha1.Answer {
	if refusal != nil {
		message = fmt.Sprintf("Cannot %s: %v.", request.Verb, refusal)
	}
	return v1alpha1.Answer{
		Verb: request.Verb, Value: request.written, Accepted: refusal == nil, Message: message,
		By: request.By, Verified: request.By != "" && s.NamesVerified,
		Time: metav1.NewTime(s.Now.Truncate(time.Second)),
	}
}
