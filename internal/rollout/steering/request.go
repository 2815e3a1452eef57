package steering

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

const maxRequestLength = 256

// Request is a steering annotation. Its value has the form: BUILD [full] [to=BUILD] [at=TEXT].
type Request struct {
	Verb v1alpha1.Verb
	// Build is the target that the request is meant for.
	Build state.BuildID
	Full  bool
	To    state.BuildID
	// At makes a request different from the last one, and orders requests.
	At string

	// written is the value of the annotation. invalid says why it cannot be parsed.
	written string
	invalid error
}

// Value returns the value of the annotation that makes this request.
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

// AnsweredIn returns the answer with this request's verb and value, or nil.
func (r Request) AnsweredIn(answers []v1alpha1.Answer) *v1alpha1.Answer {
	value := cmp.Or(r.written, r.Value())
	for i, answer := range answers {
		if answer.Verb == r.Verb && answer.Value == value {
			return &answers[i]
		}
	}
	return nil
}

// ParseRequests returns the requests in an object's annotations, oldest first. An empty value is not a request.
func ParseRequests(annotations map[string]string) (requests []Request) {
	for _, verb := range Verbs {
		if value := strings.TrimSpace(annotations[verb.Name.Annotation()]); value != "" {
			requests = append(requests, parseRequest(verb, value))
		}
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return cmp.Compare(a.At, b.At) })
	return requests
}

func parseRequest(verb Verb, value string) Request {
	r := Request{Verb: verb.Name, written: fmt.Sprintf("%.*s", maxRequestLength, value)}
	if r.written != value {
		r.invalid = fmt.Errorf("it is over %d characters", maxRequestLength)
		return r
	}
	words := strings.Fields(value)
	r.Build = state.BuildID(words[0])
	for _, word := range words[1:] {
		switch key, text, _ := strings.Cut(word, "="); {
		case word == "full" && verb.TakesFull:
			r.Full = true
		case key == "to" && text != "" && verb.TakesTo:
			r.To = state.BuildID(text)
		case key == "at":
			r.At = text
		default:
			r.invalid = fmt.Errorf("%q is not understood", word)
		}
	}
	return r
}
