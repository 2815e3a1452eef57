package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/workload"
)

var messageField = regexp.MustCompile(`"message":"([^"\\]|\\.)*"`)

// noteRecord adds a stored record to the actions, with its keys sorted and its messages left out.
func (w *world) noteRecord(revision *appsv1.ControllerRevision, deleted bool) {
	if *actionsDir == "" {
		return
	}
	var fields map[string]json.RawMessage
	text := messageField.ReplaceAllString(revision.Annotations[workload.AnnotationRecord], `"message":""`)
	_ = json.Unmarshal([]byte(text), &fields) // The controller has just encoded the record, so it is valid JSON.
	w.noteDetail("  writes revision %s: exists %t, %s", revision.Name, !deleted, fields)
}

func (w *world) saveActions(seed uint64) error {
	if *actionsDir == "" {
		return nil
	}
	if err := os.MkdirAll(*actionsDir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*actionsDir, fmt.Sprint(seed)), []byte(strings.Join(w.actions, "\n")+"\n"), 0o644)
}
