package state_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/state"
)

func TestErrorMessagesStayOmittedWhileTheSpecCannotBeRead(t *testing.T) {
	const stored = `{"replicas": "many", "health": {"omitErrorMessages": true}}`
	spec := state.ParseStoredSpec(metav1.ObjectMeta{}, []byte(stored))
	if spec.Invalid == nil || !spec.Health.OmitErrorMessages {
		t.Errorf("the error is %v, and the settings are %+v", spec.Invalid, spec.Health)
	}
}
