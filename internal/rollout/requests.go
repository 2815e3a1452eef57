package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Verbs are in the order in which requests of the same time are taken up: the cautious ones last, so
// that they stand.
var Verbs = []v1alpha1.Verb{v1alpha1.VerbRetry, v1alpha1.VerbResume, v1alpha1.VerbPromote, v1alpha1.VerbPause, v1alpha1.VerbAbort, v1alpha1.VerbRollback}

const maxRequest = 256

// Request is a steering annotation. Its value is words: BUILD [full] [to=BUILD] [at=TEXT].
type Request struct {
	Verb v1alpha1.Verb
	// Build is the target that it is meant for.
	Build BuildID
	Full  bool
	To    BuildID
	// At tells one request from the next, and orders them.
	At string

	// value is as it was written, and invalid why that cannot be used.
	value   string
	invalid error
}

// Value is that of the annotation.
func (r Request) Value() string {
	words := []string{string(r.Build)}
	if r.Full {
		words = append(words, "full")
	}
	if r.To != "" {
		words = append(words, "to="+string(r.To))
	}
	if r.At != "" {
		words = append(words, "at="+r.At)
	}
	return strings.Join(words, " ")
}

// AnsweredIn returns the answer to this very request, or nil.
func (r Request) AnsweredIn(answers []v1alpha1.Answer) *v1alpha1.Answer {
	value := cmp.Or(r.value, r.Value())
	if i := slices.IndexFunc(answers, func(a v1alpha1.Answer) bool { return a.Verb == r.Verb && a.Value == value }); i >= 0 {
		return &answers[i]
	}
	return nil
}

// ParseRequests returns those of an object, oldest first. An empty value is no request.
func ParseRequests(annotations map[string]string) (requests []Request) {
	for _, verb := range Verbs {
		if value := strings.TrimSpace(annotations[verb.Annotation()]); value != "" {
			requests = append(requests, parseRequest(verb, value))
		}
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return cmp.Compare(a.At, b.At) })
	return requests
}

// Unanswered reports whether an object has a request that the controller has yet to take up.
func Unanswered(annotations map[string]string, answers []v1alpha1.Answer) bool {
	return slices.ContainsFunc(ParseRequests(annotations), func(r Request) bool { return r.AnsweredIn(answers) == nil })
}

func parseRequest(verb v1alpha1.Verb, value string) Request {
	r := Request{Verb: verb, value: fmt.Sprintf("%.*s", maxRequest, value)}
	if r.value != value {
		r.invalid = errors.New("it is over 256 characters")
		return r
	}
	words := strings.Fields(value)
	r.Build = BuildID(words[0])
	for _, word := range words[1:] {
		switch key, text, _ := strings.Cut(word, "="); {
		case word == "full" && verb == v1alpha1.VerbPromote:
			r.Full = true
		case key == "to" && text != "" && verb == v1alpha1.VerbRollback:
			r.To = BuildID(text)
		case key == "at":
			r.At = text
		default:
			r.invalid = fmt.Errorf("%q is not understood", word)
		}
	}
	return r
}

// StillAsked drops the answers whose annotation has gone or changed.
func (s Spec) StillAsked(answers []v1alpha1.Answer) (kept []v1alpha1.Answer) {
	for _, request := range s.Requests {
		if answer := request.AnsweredIn(answers); answer != nil {
			kept = append(kept, *answer)
		}
	}
	return kept
}

// Answers are all that have been given, oldest request first. The status outlasts the record of any one version.
//
// A request that came with the object is from an export of an earlier one, and was meant for that. It is refused.
func (s *Snapshot) Answers() []v1alpha1.Answer {
	answers := slices.Clone(s.StoredStatus.Answers)
	for _, v := range s.Versions {
		answers = append(answers, v.Record.Answers...)
	}
	if s.NoStatusYet {
		for _, request := range s.Spec.Requests {
			answers = append(answers, s.answer(request, "", errors.New("the request was already there when the object was created, as after a restore; to ask again, change its at=")))
		}
	}
	return s.Spec.StillAsked(answers)
}

func (s *Snapshot) answer(request Request, message string, refusal error) v1alpha1.Answer {
	if refusal != nil {
		message = fmt.Sprintf("Cannot %s: %v.", request.Verb, refusal)
	}
	return v1alpha1.Answer{Verb: request.Verb, Value: request.value, Accepted: refusal == nil, Message: message, Time: metav1.NewTime(s.Now.Truncate(time.Second))}
}
