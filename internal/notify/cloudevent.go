package notify

import (
	"slices"
	"strings"
	"time"
)

// maxCloudEventSize is the size up to which every intermediary must forward a CloudEvent.
const maxCloudEventSize = 64_000

// event is a CloudEvent 1.0 in the structured JSON format. Its JSON is public.
type event[Data Item | digest] struct {
	SpecVersion     string    `json:"specversion"`
	ID              ID        `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            Data      `json:"data"`
}

type digest struct {
	Items []Item `json:"items"`
}

func cloudEvent(id ID, items []Item) []byte {
	const version, source, prefix, dataType = "1.0", "rollcall.dev", "dev.rollcall.", "application/json"
	last := items[len(items)-1]
	if len(items) == 1 {
		eventType := prefix + strings.ToLower(string(last.Event))
		return encode(event[Item]{version, id, source, eventType, last.subject(), last.Time.UTC(), dataType, last})
	}
	items, detailed := slices.Clone(items), pickFairly(items, maxDetailed)
	for i := range items {
		if !detailed.Has(items[i].ID) {
			items[i].Message, items[i].Command = "", ""
		}
	}
	return encode(event[digest]{version, id, source, prefix + "digest", "", last.Time.UTC(), dataType, digest{items}})
}
