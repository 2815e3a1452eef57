package notifier

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/notify"
	"github.com/rollcall/rollcall/internal/outbound"
)

// run drives a pacer for an hour. arrivals gives the number of new notices in a second. It returns the seconds of the
// attempts, and the notices that are left.
func run(
	format rollcallv1alpha1.NotifierType, arrivals func(second int) int, receive func(int, notify.Message) error,
) (attempts []int, pending []notify.Item) {
	var p pacer
	p.follow(notifier{Object: &rollcallv1alpha1.Notifier{}})
	start := time.Now()
	for second := range 3600 {
		now := start.Add(time.Duration(second) * time.Second)
		for i := range arrivals(second) {
			pending = append(pending, notify.Item{
				ID: fmt.Sprintf("%010d%010d", second, i), Namespace: "shop", Name: fmt.Sprint("orders-", i),
				Notice: v1alpha1.Notice{
					Event: v1alpha1.NoticeUnavailable, Reason: v1alpha1.ReasonTemporalStateFetchFailed,
					Time: metav1.NewMicroTime(now), Message: "Temporal does not answer.",
				},
			})
		}
		if batch := p.nextBatch(pending, now); len(batch) > 0 && !now.Before(p.notBefore) {
			message := notify.Compose(format, batch)
			err := receive(second, message)
			p.sent(message.Covers, len(batch), err, now)
			attempts = append(attempts, second)
			pending = slices.DeleteFunc(pending, func(item notify.Item) bool {
				return err == nil && slices.Contains(message.Covers, item.ID)
			})
		}
	}
	return attempts, pending
}

func during(seconds, each int) func(int) int {
	return func(second int) int {
		if second < seconds {
			return each
		}
		return 0
	}
}

func TestAnOutageOfAThousandObjectsMakesAFewMessages(t *testing.T) {
	for format, limit := range map[rollcallv1alpha1.NotifierType]int{
		rollcallv1alpha1.NotifierSlack: 7, rollcallv1alpha1.NotifierTeams: 7, rollcallv1alpha1.NotifierWebhook: 10,
	} {
		for _, seconds := range []int{1, 20, 100} {
			attempts, left := run(format, during(seconds, 1000/seconds), func(int, notify.Message) error { return nil })
			if t.Logf("%s, over %d s: at %v", format, seconds, attempts); len(attempts) > limit || len(left) > 0 {
				t.Errorf("%s: %d messages, and %d notices are left", format, len(attempts), len(left))
			}
		}
	}
}

func TestAReceiverThatIsDownIsTriedWithBackOff(t *testing.T) {
	attempts, left := run(rollcallv1alpha1.NotifierSlack, during(1, 2), func(second int, _ notify.Message) error {
		if second < 900 {
			return errors.New("down")
		}
		return nil
	})
	if want := []int{0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111, 1112}; !slices.Equal(attempts, want) ||
		len(left) > 0 {
		t.Errorf("tried at %v, want %v; %d are left", attempts, want, len(left))
	}
}

func TestAMessageThatIsRefusedBlocksNoOtherAndIsKept(t *testing.T) {
	first := fmt.Sprintf("%020d", 0)
	attempts, left := run(rollcallv1alpha1.NotifierSlack, during(3, 1), func(_ int, message notify.Message) error {
		if message.ID == first {
			return outbound.StatusError(http.StatusBadRequest)
		}
		return nil
	})
	if !slices.Equal(attempts[:4], []int{0, 1, 2, 301}) || len(left) != 1 || left[0].ID != first {
		t.Errorf("tried at %v, and %v are left", attempts, left)
	}
}
