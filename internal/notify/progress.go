package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/api/v1alpha1"
)

// ID identifies a notice or a message. It is the same in every process, and in every attempt.
type ID = string

func idOf(parts ...string) ID {
	return fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// Item is a notice of one object. Its JSON is public.
type Item struct {
	ID        ID     `json:"id"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	v1alpha1.Notice
}

// ItemsAfter returns the object's notices that are later than a time.
func ItemsAfter(object metav1.Object, notices []v1alpha1.Notice, after time.Time) (items []Item) {
	for _, notice := range notices {
		if notice.Time.After(after) {
			id := idOf(string(object.GetUID()), fmt.Sprint(notice.Time.UnixMicro()))
			items = append(items, Item{id, object.GetNamespace(), object.GetName(), notice})
		}
	}
	return items
}

// Sample returns the item for a notifier's test annotation.
func Sample(notifier metav1.Object, request string, now time.Time) Item {
	return Item{idOf(string(notifier.GetUID()), request), notifier.GetNamespace(), notifier.GetName(), v1alpha1.Notice{
		Event: "Test", Time: metav1.NewMicroTime(now),
		Message: "This is a sample message from Rollcall. Nothing has happened.",
	}}
}

// Lag is how late a notice may become visible after its own time: through a slow write, a cache that is behind, or the
// clock of another leader. Notices that are younger are tracked one by one.
const Lag = 10 * time.Minute

// Progress says which notices a notifier has delivered: all up to Until, and those of the later ones in Delivered.
type Progress struct {
	Until     time.Time
	Delivered []ID
}

// Pending returns the items that are not delivered, oldest first. The items must be later than Until.
func (p Progress) Pending(items []Item) []Item {
	delivered := sets.New(p.Delivered...)
	pending := slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return delivered.Has(item.ID) })
	slices.SortFunc(pending, func(a, b Item) int { return cmp.Or(a.Time.Compare(b.Time.Time), cmp.Compare(a.ID, b.ID)) })
	return pending
}

// Advance moves Until as far as it can, and forgets the IDs that it then covers. all are the items later than Until,
// and wanted are those of them that the notifier selects. It changes nothing while there is nothing to forget.
func (p Progress) Advance(all, wanted []Item, now time.Time) Progress {
	limit := now.Add(-Lag)
	if pending := p.Pending(wanted); len(pending) > 0 && !pending[0].Time.After(limit) {
		limit = pending[0].Time.Add(-time.Microsecond)
	}
	later, until := sets.New[ID](), p.Until
	for _, item := range all {
		if item.Time.After(limit) {
			later.Insert(item.ID)
		} else if item.Time.After(until) {
			until = item.Time.Time
		}
	}
	return Progress{until, slices.DeleteFunc(slices.Clone(p.Delivered), func(id ID) bool { return !later.Has(id) })}
}
