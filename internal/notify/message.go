package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
)

// Message is the body of one request.
type Message struct {
	ID          ID
	ContentType string
	Body        []byte
	// Covers are the items that count as delivered when the message is.
	Covers []ID
}

// maxDetailed is the most items of a digest that have their cause and their command.
const maxDetailed = 20

// Compose returns the message for one item, or a digest for several. A digest for a webhook may cover only the first
// items. A digest for a chat covers all, but only counts those that it has no room for.
func Compose(format rollcallv1alpha1.NotifierType, items []Item) Message {
	if format == rollcallv1alpha1.NotifierWebhook {
		for n := min(len(items), 1000); ; n = n * 3 / 4 {
			message := newMessage("application/cloudevents+json", items[:n])
			if message.Body = cloudEvent(message.ID, items[:n]); len(message.Body) <= maxCloudEventSize || n == 1 {
				return message
			}
		}
	}
	message := newMessage("application/json", items)
	for n := maxDetailed; ; n = n * 3 / 4 {
		text := chatOf(items, n)
		if format == rollcallv1alpha1.NotifierSlack {
			message.Body = slackMessage(text)
		} else {
			message.Body = teamsMessage(text)
		}
		if len(message.Body) <= maxChatSize || n == 0 {
			return message
		}
	}
}

func newMessage(contentType string, items []Item) Message {
	message := Message{ID: items[0].ID, ContentType: contentType}
	for _, item := range items {
		message.Covers = append(message.Covers, item.ID)
	}
	if len(items) > 1 {
		message.ID = idOf(message.Covers...)
	}
	return message
}

// chat is a message for people, as plain text.
type chat struct {
	title      string
	paragraphs []string
}

var eventWords = map[v1alpha1.NoticeEvent]string{
	v1alpha1.NoticeNeedsApproval: "Needs approval", v1alpha1.NoticeWorkflowsStuck: "Workflows stuck",
}

func wordsFor(event v1alpha1.NoticeEvent) string { return cmp.Or(eventWords[event], string(event)) }

func (item Item) subject() string { return strings.TrimPrefix(item.Namespace+"/"+item.Name, "/") }

func (item Item) title() string { return wordsFor(item.Event) + ": " + item.subject() }

func (item Item) details() []string {
	if item.Command == "" {
		return []string{item.Message}
	}
	return []string{item.Message, "Next: " + item.Command}
}

func chatOf(items []Item, room int) chat {
	if len(items) == 1 {
		return chat{items[0].title(), items[0].details()}
	}
	counts := map[v1alpha1.NoticeEvent]int{}
	for _, item := range items {
		counts[item.Event]++
	}
	var totals []string
	for _, event := range slices.Sorted(maps.Keys(counts)) {
		totals = append(totals, fmt.Sprintf("%s: %d", wordsFor(event), counts[event]))
	}
	text := chat{fmt.Sprintf("%d events in Rollcall", len(items)), []string{strings.Join(totals, ", ")}}
	detailed := pickFairly(items, room)
	for _, item := range items {
		if detailed.Has(item.ID) {
			text.paragraphs = append(text.paragraphs, item.title()+"\n"+strings.Join(item.details(), "\n"))
		}
	}
	if more := len(items) - detailed.Len(); more > 0 {
		text.paragraphs = append(text.paragraphs, fmt.Sprintf("%d more are not shown. Next: rollcall list -A", more))
	}
	return text
}

// pickFairly takes the first item of each event, and then the first of each event in each namespace, before any second
// one. So an outage or a noisy namespace does not hide another's withdrawal.
func pickFairly(items []Item, count int) sets.Set[ID] {
	type group struct {
		event     v1alpha1.NoticeEvent
		namespace string
	}
	type place struct{ inGroup, inEvent int }
	inGroup, groups, places := map[group]int{}, map[v1alpha1.NoticeEvent]int{}, map[ID]place{}
	for _, item := range items {
		g := group{item.Event, item.Namespace}
		places[item.ID] = place{inGroup[g], groups[item.Event]}
		if inGroup[g]++; inGroup[g] == 1 {
			groups[item.Event]++
		}
	}
	picked := sets.New[ID]()
	for _, item := range slices.SortedStableFunc(slices.Values(items), func(a, b Item) int {
		return cmp.Or(places[a.ID].inGroup-places[b.ID].inGroup, places[a.ID].inEvent-places[b.ID].inEvent)
	})[:min(count, len(items))] {
		picked.Insert(item.ID)
	}
	return picked
}

func encode[T slackBody | teamsBody | event[Item] | event[digest]](body T) []byte {
	data, _ := json.Marshal(body) // These types hold only plain data.
	return data
}
