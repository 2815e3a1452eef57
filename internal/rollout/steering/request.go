package steering

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// A request to move workflows may list their IDs, and so may be longer.
const maxRequestLength, maxMoveRequestLength = 256, 2048

// Request is a steering annotation. Its value has the form: BUILD [WORD]... [KEY=VALUE]...
type Request struct {
	Verb v1alpha1.Verb
	// Build is the version that the request is meant for.
	Build state.BuildID
	Full  bool
	To    state.BuildID
	For   v1alpha1.Duration
	MoveOptions
	// At makes a request different from the last one, and orders requests.
	At string

	// written is the value of the annotation. invalid says why it cannot be parsed.
	written string
	invalid error
}

// Value returns the value of the annotation that makes this request.
func (r Request) Value() string {
	words := []string{string(r.Build)}
	switches := r.switches(VerbNamed(r.Verb))
	for _, word := range slices.Sorted(maps.Keys(switches)) {
		if *switches[word] {
			words = append(words, word)
		}
	}
	add := func(key, value string) {
		if value != "" {
			words = append(words, key+"="+value)
		}
	}
	add("to", string(r.To))
	add("for", string(r.For))
	for _, name := range r.Types {
		add("type", url.PathEscape(name))
	}
	for _, id := range r.WorkflowIDs {
		add("id", url.PathEscape(id))
	}
	add("at", r.At)
	return strings.Join(words, " ")
}

// switches returns the fields that a single word sets.
func (r *Request) switches(verb Verb) map[string]*bool {
	switch {
	case verb.TakesFull:
		return map[string]*bool{"full": &r.Full}
	case verb.TakesMoveOptions:
		return map[string]*bool{"stuck": &r.Stuck, "reset": &r.Reset, "unchecked": &r.Unchecked, "dry-run": &r.DryRun}
	}
	return nil
}

// CheckLength returns an error if the controller would refuse the request as too long.
func (r Request) CheckLength() error { return checkLength(VerbNamed(r.Verb), r.Value()) }

func maxLength(verb Verb) int {
	if verb.TakesMoveOptions {
		return maxMoveRequestLength
	}
	return maxRequestLength
}

func checkLength(verb Verb, value string) error {
	if utf8.RuneCountInString(value) > maxLength(verb) {
		return fmt.Errorf("it is over %d characters", maxLength(verb))
	}
	return nil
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
	r := Request{Verb: verb.Name, written: fmt.Sprintf("%.*s", maxLength(verb), value)}
	if r.invalid = checkLength(verb, value); r.invalid != nil {
		return r
	}
	words := strings.Fields(value)
	r.Build = state.BuildID(words[0])
	for _, word := range words[1:] {
		key, text, _ := strings.Cut(word, "=")
		name, _ := url.PathUnescape(text) // It is empty after an error.
		switch field := r.switches(verb)[word]; {
		case field != nil:
			*field = true
		case key == "for" && text != "" && verb.TakesFor:
			r.For = v1alpha1.Duration(text)
		case key == "type" && name != "" && utf8.ValidString(name) && verb.TakesMoveOptions:
			r.Types = append(r.Types, name)
		case key == "id" && name != "" && utf8.ValidString(name) && verb.TakesMoveOptions:
			r.WorkflowIDs = append(r.WorkflowIDs, name)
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
