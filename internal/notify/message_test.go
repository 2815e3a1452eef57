package notify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/pkg/conditions"
)

var start = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// anyItems are as long and as awkward as a status allows.
func anyItems(t *rapid.T) (items []Item) {
	text := func() string {
		pieces := []string{"<!channel>", "&", "<", "\"", "é", "😀", "{{DATE(", "[a](b)", "a"}
		piece := rapid.SampledFrom(pieces).Draw(t, "piece")
		return conditions.Clean(strings.Repeat(piece, rapid.SampledFrom([]int{1, 30, 2000}).Draw(t, "times")), maxText)
	}
	name := strings.Repeat("n", rapid.SampledFrom([]int{1, 63, 253}).Draw(t, "name"))
	texts := []string{text(), text(), text()}
	events := []v1alpha1.NoticeEvent{v1alpha1.NoticeStalled, v1alpha1.NoticeNeedsApproval, v1alpha1.NoticeRecovered}
	for i := range rapid.SampledFrom([]int{1, 2, 19, 60, 1200}).Draw(t, "items") {
		items = append(items, Item{idOf(fmt.Sprint(i)), fmt.Sprint("team-", i%7), name, v1alpha1.Notice{
			Event: events[i%3], Time: metav1.NewMicroTime(start), Message: texts[i%3], Command: texts[(i+1)%3], BuildID: name,
		}})
	}
	return items
}

func decode[T any](t *rapid.T, message Message) (body T) {
	if err := json.Unmarshal(message.Body, &body); err != nil {
		t.Fatal(err)
	}
	return body
}

func characters(text string) int { return len(utf16.Encode([]rune(text))) }

// The limits are those of Slack's Block Kit reference.
func TestSlackMessagesKeepToItsLimitsAndHaveOnlyPlainText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := anyItems(t)
		message := Compose(rollcallv1alpha1.NotifierSlack, items)
		body := decode[struct {
			Text   string
			Mrkdwn *bool
			Blocks []struct {
				Type string
				Text struct{ Type, Text string }
			}
		}](t, message)
		if len(body.Blocks) > 50 || len(body.Blocks) < 2 || *body.Mrkdwn || len(message.Covers) != len(items) {
			t.Fatalf("%d blocks for %d of %d items", len(body.Blocks), len(message.Covers), len(items))
		}
		for _, block := range body.Blocks {
			limit, text := map[string]int{"header": 150, "section": 3000}[block.Type], block.Text.Text
			rest := strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(text + body.Text)
			if block.Text.Type != "plain_text" || text == "" || characters(text) > limit || strings.ContainsAny(rest, "<>&") {
				t.Fatalf("%+v", block)
			}
		}
	})
}

// The limit is that of Teams' documentation for incoming webhooks.
func TestTeamsMessagesKeepToItsLimitAndHaveOnlyTextRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := Compose(rollcallv1alpha1.NotifierTeams, anyItems(t))
		body := decode[teamsBody](t, message)
		if size := 2 * characters(string(message.Body)); size > 28_000 || body.Type != "message" ||
			body.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive" {
			t.Fatalf("%d bytes in UTF-16: %.200s", size, message.Body)
		}
		for _, block := range body.Attachments[0].Content.Body {
			if run := block.Inlines[0]; block.Type != "RichTextBlock" || run.Type != "TextRun" || run.Text == "" ||
				strings.Contains(run.Text, "{{DATE(") {
				t.Fatalf("%+v", block)
			}
		}
	})
}

// The required attributes and the size are those of the CloudEvents 1.0 specification.
func TestCloudEventsKeepToItsLimitAndListEveryItem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for items := anyItems(t); len(items) > 0; {
			message := Compose(rollcallv1alpha1.NotifierWebhook, items)
			body := decode[struct {
				SpecVersion, ID, Source, Type string
				Time                          time.Time
				Data                          struct {
					ID    string
					Items []struct{ ID string }
				}
			}](t, message)
			listed := []ID{body.Data.ID}
			for _, item := range body.Data.Items {
				listed = append(listed, item.ID)
			}
			listed = slices.DeleteFunc(listed, func(id ID) bool { return id == "" })
			if len(message.Body) > 64_000 || body.SpecVersion != "1.0" || body.ID != message.ID || body.Source == "" ||
				!strings.HasPrefix(body.Type, "dev.rollcall.") || !slices.Equal(listed, message.Covers) {
				t.Fatalf("%d bytes: %.300s", len(message.Body), message.Body)
			}
			items = items[len(listed):]
		}
	})
}

func TestADigestOfAnOutageStillShowsAnotherNamespacesWithdrawal(t *testing.T) {
	var items []Item
	add := func(namespace string, event v1alpha1.NoticeEvent, message string) {
		items = append(items,
			Item{fmt.Sprint(len(items)), namespace, "orders", v1alpha1.Notice{Event: event, Message: message}})
	}
	for i := range 1000 {
		add(fmt.Sprint("team-", i%100), v1alpha1.NoticeUnavailable, "Temporal does not answer.")
		add("noisy", v1alpha1.NoticeWithdrawn, "Again.")
	}
	add("shop", v1alpha1.NoticeWithdrawn, "The total is wrong.")
	body := string(Compose(rollcallv1alpha1.NotifierSlack, items).Body)
	for _, want := range []string{"Unavailable: 1000, Withdrawn: 1001", "The total is wrong.", "1981 more"} {
		if !strings.Contains(body, want) {
			t.Errorf("no %q in %s", want, body)
		}
	}
}

// Notices become visible late and in any order, and a delivery may fail for a long time.
func TestProgressLosesNothingAndRepeatsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var notices []v1alpha1.Notice
		progress, now, sent := Progress{Until: start}, start.Add(Lag), map[ID]bool{}
		round := func(limit int) {
			items := ItemsAfter(&metav1.ObjectMeta{}, notices, progress.Until)
			pending := progress.Pending(items)
			for _, item := range pending[:min(limit, len(pending))] {
				if sent[item.ID] {
					t.Fatalf("%s is sent twice", item.Time)
				}
				sent[item.ID], progress.Delivered = true, append(progress.Delivered, item.ID)
			}
			progress = progress.Advance(items, items, now)
		}
		for i := range 30 {
			now = now.Add(time.Duration(rapid.IntRange(0, 900).Draw(t, "seconds")) * time.Second)
			late := time.Duration(rapid.IntRange(0, int(Lag.Seconds())-1).Draw(t, "late")) * time.Second
			notices = append(notices,
				v1alpha1.Notice{Time: metav1.NewMicroTime(now.Add(time.Duration(i)*time.Microsecond - late))})
			round(rapid.SampledFrom([]int{0, 0, 1, 5}).Draw(t, "delivered"))
		}
		now = now.Add(2 * Lag)
		if round(len(notices)); len(sent) != len(notices) || len(progress.Delivered) > 0 {
			t.Fatalf("%d of %d are sent, and %d IDs are still stored", len(sent), len(notices), len(progress.Delivered))
		}
	})
}
