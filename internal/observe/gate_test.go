package observe

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

func TestGateInput(t *testing.T) {
	for name, c := range map[string]struct {
		encoding      v1alpha1.Encoding
		data          string
		want, refusal string
	}{
		"JSON":                        {data: `{"a":1}`, want: `{"a":1}`},
		"JSON with a byte order mark": {data: "\uFEFF1", want: "1"},
		"plain text":                  {data: "hello", refusal: "needs double quotes"},
		"binary data":                 {encoding: v1alpha1.EncodingProtobufBinary, data: "\uFEFF\x00", want: "\uFEFF\x00"},
		"too much data":               {data: strings.Repeat("1", maxGateInput+1), refusal: "over 256 KiB"},
	} {
		gate := &state.Gate{Gate: v1alpha1.Gate{Encoding: c.encoding}}
		got := parseGateInput(gate, gateSource{data: []byte(c.data)}, time.Time{})
		if string(got.Value.Data) != c.want || got.Known() != (c.refusal == "") ||
			!strings.Contains(fmt.Sprint(got.Err), c.refusal) {
			t.Errorf("%s: got %q, %v", name, got.Value.Data, got.Err)
		}
	}
}

func TestSecretInputIsRemovedFromAnError(t *testing.T) {
	input := state.GateInput{Data: []byte(`{"card": "41\"11", "pin": 90210}`), Definition: "first"}
	run := state.GateRun{Error: `41"11 or "41\"11" rejects 90210`, Definition: "first"}
	if got, want := redactInput(run, input), `[redacted] or "[redacted]" rejects [redacted]`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if input.Definition = "second"; redactInput(run, input) != "" {
		t.Error("an error about an earlier input must not be shown")
	}
}

func FuzzRedactInput(f *testing.F) {
	f.Add([]byte(`{"password": "hunter2", "ids": [1234, 1e400]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		value := strings.TrimSpace(string(data))
		got := redactInput(state.GateRun{Error: value}, state.GateInput{Data: data, Definition: "d"})
		if len(value) >= 4 && got == value && value != "[redacted]" {
			t.Errorf("an error that quotes the input %q is passed on", value)
		}
	})
}
