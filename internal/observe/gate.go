package observe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/kube"
	"github.com/rollcall/rollcall/internal/state"
)

// maxGateInput is the size at which Temporal begins to warn about a payload.
const maxGateInput = 256 << 10

func (r *reader) readGates(ctx context.Context) {
	s := r.Snapshot
	gate, target := s.ActiveGate(), s.TargetVersion()
	if gate == nil {
		return
	}
	if source, err := r.readGateSource(ctx, gate); err != nil {
		s.GateInput = state.Failed[state.GateInput](err)
	} else {
		s.GateInput = parseGateInput(gate, source, time.Now())
	}
	target.Gates, target.GatesStep = map[string]state.Reading[state.GateRun]{}, gate.Step
	for _, queue := range gate.OpenQueues(target) {
		run := r.deployment().DescribeGate(ctx, s.Spec.GateID(s.Target, gate.Step, queue), queue)
		if gate.InputFrom != nil && gate.InputFrom.SecretKeyRef != nil {
			run.Value.Error = redactInput(run.Value, s.GateInput.Value)
		} else if !s.GateInput.Value.Defines(run.Value.Definition) {
			run.Value.Error = "" // The run had another input, which may have come from a Secret.
		}
		target.Gates[queue] = run
	}
}

// gateSource is the place that a gate's input comes from, and its content.
type gateSource struct {
	name string
	// stableName, if set, replaces name in the gate's definition, which must not change when a step moves in the list.
	stableName string
	data       []byte
	// revision changes when data does. formerRevision is what the first release used instead, if that differs.
	revision, formerRevision string
}

func (r *reader) readGateSource(ctx context.Context, gate *state.Gate) (gateSource, *state.Error) {
	var (
		source   gateSource
		found    bool
		optional *bool
		err      error
	)
	switch from := ptr.Deref(gate.InputFrom, v1alpha1.GateInputSource{}); {
	case from.ConfigMapKeyRef != nil:
		ref, configMap := from.ConfigMapKeyRef, &corev1.ConfigMap{}
		err = r.Kubernetes.Live.Get(ctx, r.key(ref.Name), configMap)
		source.name, optional = fmt.Sprintf("key %q of ConfigMap %q", ref.Key, ref.Name), ref.Optional
		source.data, found = configMap.BinaryData[ref.Key]
		if text, ok := configMap.Data[ref.Key]; ok {
			source.data, found = []byte(text), true
		}
		source.revision = string(source.data)
	case from.SecretKeyRef != nil:
		ref, secret := from.SecretKeyRef, &corev1.Secret{}
		err = r.Kubernetes.Live.Get(ctx, r.key(ref.Name), secret)
		source.name, optional = fmt.Sprintf("key %q of Secret %q", ref.Key, ref.Name), ref.Optional
		source.data, found = secret.Data[ref.Key]
		// With a plain hash, anybody could confirm a guess of the value. So the hash has a key: the Secret's UID, which
		// only those who may read the Secret know.
		source.formerRevision = secret.ResourceVersion
		if found {
			keyed := hmac.New(sha256.New, []byte(secret.UID))
			keyed.Write(source.data)
			source.revision = string(keyed.Sum(nil))
		}
	case gate.Input != nil:
		return gateSource{
			name: gate.Field + ".input", stableName: "spec.rollout.gate.input",
			data: gate.Input.Raw, revision: string(gate.Input.Raw),
		}, nil
	default:
		return gateSource{}, nil
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return source, kube.Classify(err)
	case found:
		source.data = append([]byte{}, source.data...) // An empty value is still an argument, so it must not be nil.
	case !ptr.Deref(optional, false):
		return source, state.Errorf(state.ErrorMissing, "%s does not exist", source.name)
	}
	return source, nil
}

func parseGateInput(gate *state.Gate, source gateSource, now time.Time) state.Reading[state.GateInput] {
	data, binary := source.data, strings.HasPrefix(string(gate.Encoding), "binary/")
	if !binary {
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	switch {
	case len(data) > maxGateInput:
		return state.Failed[state.GateInput](state.Errorf(state.ErrorInvalid,
			"%s is over 256 KiB; pass the gate a reference to the data", source.name))
	case data != nil && !binary && !json.Valid(data):
		return state.Failed[state.GateInput](state.Errorf(state.ErrorInvalid,
			"%s is not JSON; plain text needs double quotes around it", source.name))
	}
	definition := func(revision string) string {
		return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q%s",
			gate.WorkflowType, gate.Encoding, gate.MessageType, cmp.Or(source.stableName, source.name), revision, gate.Timeout)))
	}
	return state.Found(state.GateInput{
		Data: data, Encoding: cmp.Or(gate.Encoding, v1alpha1.EncodingJSON), MessageType: gate.MessageType,
		Definition:       definition(source.revision),
		FormerDefinition: definition(cmp.Or(source.formerRevision, source.revision)),
	}, now)
}

// redactInput returns a run's error without any value of its secret input, because a workflow may quote its argument.
// It returns nothing if we no longer have that input, or cannot find the values in it.
func redactInput(run state.GateRun, input state.GateInput) string {
	if input.Definition == "" || input.Encoding == v1alpha1.EncodingProtobufBinary || !input.Defines(run.Definition) {
		return ""
	}
	values := []string{string(bytes.TrimSpace(input.Data))}
	decoder := json.NewDecoder(bytes.NewReader(input.Data))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if _, delimiter := token.(json.Delim); !delimiter {
			quoted := fmt.Sprintf("%q", fmt.Sprint(token))
			values = append(values, fmt.Sprint(token), quoted[1:len(quoted)-1])
		}
	}
	const shortest = 4 // A shorter value would match parts of ordinary words.
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortest })
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(run.Error)
}
