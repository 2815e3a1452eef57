package notify

import "strings"

// maxChatSize keeps a message below the 28 KB of Teams, even if that is counted in UTF-16.
const maxChatSize = 14_000

// Slack's limits, in characters. We count bytes, which are never fewer.
const maxSlackHeader, maxSlackSection = 150, 3000

type slackBody struct {
	// Text is for the notification on a phone or a desktop.
	Text     string       `json:"text"`
	Markdown bool         `json:"mrkdwn"`
	Blocks   []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string `json:"type"`
	Text struct {
		Type  string `json:"type"`
		Text  string `json:"text"`
		Emoji bool   `json:"emoji"`
	} `json:"text"`
}

// slackMessage has only plain text, so a user's text makes no mention, link or formatting.
func slackMessage(text chat) []byte {
	body := slackBody{Text: escapeForSlack(text.title, maxSlackSection)}
	add := func(blockType, text string) {
		block := slackBlock{Type: blockType}
		block.Text.Type, block.Text.Text = "plain_text", text
		body.Blocks = append(body.Blocks, block)
	}
	add("header", escapeForSlack(text.title, maxSlackHeader))
	for _, paragraph := range text.paragraphs {
		add("section", escapeForSlack(paragraph, maxSlackSection))
	}
	return encode(body)
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// escapeForSlack cuts the result to limit bytes, between two characters of the text.
func escapeForSlack(text string, limit int) string {
	if escaped := slackEscapes.Replace(text); len(escaped) <= limit {
		return escaped
	}
	const ellipsis = "..."
	var cut strings.Builder
	for _, r := range text {
		escaped := slackEscapes.Replace(string(r))
		if cut.Len()+len(escaped)+len(ellipsis) > limit {
			break
		}
		cut.WriteString(escaped)
	}
	return cut.String() + ellipsis
}

type teamsBody struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string       `json:"contentType"`
	Content     adaptiveCard `json:"content"`
}

type adaptiveCard struct {
	Type    string          `json:"type"`
	Version string          `json:"version"`
	Body    []richTextBlock `json:"body"`
}

type richTextBlock struct {
	Type    string    `json:"type"`
	Inlines []textRun `json:"inlines"`
}

type textRun struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Weight string `json:"weight"`
}

// cardFunctions breaks up the functions that a card would replace with a date or a time.
var cardFunctions = strings.NewReplacer("{{DATE(", "{{ DATE(", "{{TIME(", "{{ TIME(")

// teamsMessage uses a TextRun for each line, because a TextBlock would read a user's text as Markdown.
func teamsMessage(text chat) []byte {
	card := adaptiveCard{Type: "AdaptiveCard", Version: "1.2"}
	add := func(line, weight string) {
		card.Body = append(card.Body,
			richTextBlock{"RichTextBlock", []textRun{{"TextRun", cardFunctions.Replace(line), weight}}})
	}
	add(text.title, "bolder")
	for line := range strings.SplitSeq(strings.Join(text.paragraphs, "\n"), "\n") {
		add(line, "default")
	}
	return encode(teamsBody{"message", []teamsAttachment{{"application/vnd.microsoft.card.adaptive", card}}})
}
