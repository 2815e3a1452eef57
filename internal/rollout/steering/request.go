package steering

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// A request to move workflows may list their IDs, and so may be longer.
const maxRequestLength, maxMoveRequestLength = 256, 2048

// maxNameLength is for a user or a group, which do not count toward the lengths above.
const maxNameLength = 256

// Request is a steering annotation. Its value has the form: BUILD [WORD]... [KEY=VALUE]... [group=GROUP] [by=USER]
type Request struct {
	Verb v1alpha1.Verb
	// Build is the version that the request is meant for.
	Build state.BuildID
	Full  bool
	To    state.BuildID
	For   v1alpha1.Duration
	// Step is the target's share that the request is meant for. It is nil for any.
	Step *state.Percent
	MoveOptions
	// By is the user, and Group one of that user's groups. They come last and are not escaped, so that the admission
	// policy can compare them. It must split a value exactly as splitName does.
	By, Group string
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
	if r.Step != nil {
		add("step", fmt.Sprint(*r.Step))
	}
	for _, name := range r.Types {
		add("type", url.PathEscape(name))
	}
	for _, id := range r.WorkflowIDs {
		add("id", url.PathEscape(id))
	}
	add("at", r.At)
	add("group", r.Group)
	add("by", r.By)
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
	switch request, group, by := splitName(value); {
	case utf8.RuneCountInString(request) > maxLength(verb):
		return fmt.Errorf("it is over %d characters", maxLength(verb))
	case max(utf8.RuneCountInString(group), utf8.RuneCountInString(by)) > maxNameLength:
		return fmt.Errorf("its user or group is over %d characters", maxNameLength)
	}
	return nil
}

// Valid reports whether each word of the annotation was understood.
func (r Request) Valid() bool { return r.invalid == nil }

func splitName(value string) (request, group, by string) {
	if request, by, _ = strings.Cut(value, " by="); by == "" {
		return value, "", ""
	}
	request, group, _ = strings.Cut(request, " group=")
	return request, group, by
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

var percentage = regexp.MustCompile(`^[0-9]{1,3}([.][0-9]{1,9})?$`)

func parseRequest(verb Verb, value string) Request {
	r := Request{Verb: verb.Name, written: fmt.Sprintf("%.*s", maxLength(verb), value)}
	if r.invalid = checkLength(verb, value); r.invalid != nil {
		return r
	}
	r.written = value
	value, r.Group, r.By = splitName(value)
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
		case key == "step" && verb.TakesStep && percentage.MatchString(text):
			share, _ := strconv.ParseFloat(text, 32) // It has matched the pattern.
			r.Step = new(state.Percent(share))
		case key == "at":
			r.At = text
		default:
			r.invalid = fmt.Errorf("%q is not understood", word)
		}
	}
	return r
}
