package controller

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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
)

// maxGateInput is where Temporal begins to warn about a payload.
const maxGateInput = 256 << 10

var byteOrderMark = []byte("\uFEFF")

func (p *pass) readGates(ctx context.Context) {
	s := p.snapshot
	if !s.Gated() {
		return
	}
	s.GateInput = p.readGateInput(ctx, s.Spec.Gate)
	target := s.Version(s.Target)
	target.Gates = map[string]rollout.Reading[rollout.GateRun]{}
	for _, queue := range s.OpenGates() {
		run := p.deployment().DescribeGate(ctx, s.Spec.Worker.GateID(s.Target, queue), queue)
		if from := s.Spec.Gate.InputFrom; from != nil && from.SecretKeyRef != nil {
			run.Value.Error = withoutSecretInput(run.Value, s.GateInput.Value)
		} else if !s.GateInput.Value.Defines(run.Value.Definition) {
			run.Value.Error = "" // It was started with another input, which may have come from a Secret.
		}
		target.Gates[queue] = run
	}
}

// gateSource is a gate's input as found.
type gateSource struct {
	// name says where it is, and revision changes when it does.
	name, revision string
	// formerRevision is what the first release took as the revision, if that differs.
	formerRevision string
	data           []byte
}

func (p *pass) readGateInput(ctx context.Context, gate *v1alpha1.Gate) rollout.Reading[rollout.GateInput] {
	source, fault := p.findGateInput(ctx, gate)
	if fault != nil {
		return rollout.Failed[rollout.GateInput](fault)
	}
	data := source.data
	if !isBinary(gate) {
		data = bytes.TrimPrefix(data, byteOrderMark)
	}
	switch {
	case len(data) > maxGateInput:
		return rollout.Failed[rollout.GateInput](faultf(rollout.ErrorInvalid, "%s is over 256 KiB; pass the gate a reference to the data", source.name))
	case data != nil && !isBinary(gate) && !json.Valid(data):
		return rollout.Failed[rollout.GateInput](faultf(rollout.ErrorInvalid, `%s is not JSON; plain text needs double quotes around it`, source.name))
	}
	define := func(revision string) string {
		return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q%s", gate.WorkflowType, gate.Encoding, gate.MessageType, source.name, revision, gate.Timeout)))
	}
	return rollout.Found(rollout.GateInput{
		Data: data, Encoding: cmp.Or(gate.Encoding, v1alpha1.EncodingJSON), MessageType: gate.MessageType,
		Definition: define(source.revision), FormerDefinition: define(cmp.Or(source.formerRevision, source.revision)),
	}, time.Now())
}

func isBinary(gate *v1alpha1.Gate) bool { return strings.HasPrefix(string(gate.Encoding), "binary/") }

func (p *pass) findGateInput(ctx context.Context, gate *v1alpha1.Gate) (gateSource, *rollout.Error) {
	from := ptr.Deref(gate.InputFrom, v1alpha1.GateInputSource{})
	var (
		source   gateSource
		found    bool
		optional *bool
		err      error
	)
	switch {
	case from.ConfigMapKeyRef != nil:
		ref, configMap := from.ConfigMapKeyRef, &corev1.ConfigMap{}
		err = p.live.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: ref.Name}, configMap)
		source.name, optional = fmt.Sprintf("key %q of ConfigMap %q", ref.Key, ref.Name), ref.Optional
		source.data, found = configMap.BinaryData[ref.Key]
		if text, ok := configMap.Data[ref.Key]; ok {
			source.data, found = []byte(text), true
		}
		source.revision = string(source.data)
	case from.SecretKeyRef != nil:
		ref, secret := from.SecretKeyRef, &corev1.Secret{}
		err = p.live.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: ref.Name}, secret)
		source.name, optional = fmt.Sprintf("key %q of Secret %q", ref.Key, ref.Name), ref.Optional
		source.data, found = secret.Data[ref.Key]
		// A plain hash would let a guess be confirmed. The key is the UID, which takes access to the Secret to learn.
		if source.formerRevision = secret.ResourceVersion; found {
			keyed := hmac.New(sha256.New, []byte(secret.UID))
			keyed.Write(source.data)
			source.revision = string(keyed.Sum(nil))
		}
	case gate.Input != nil:
		return gateSource{name: "spec.rollout.gate.input", data: gate.Input.Raw, revision: string(gate.Input.Raw)}, nil
	default:
		return gateSource{}, nil
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return source, kubernetesFault(err)
	case found:
		source.data = append([]byte{}, source.data...) // An empty value is still a value.
	case !ptr.Deref(optional, false):
		return source, faultf(rollout.ErrorMissing, "%s does not exist", source.name)
	}
	return source, nil
}

// withoutSecretInput returns a run's error with every value of its input taken out, since a workflow
// may well quote its argument. If that input is no longer to be had, or has values that we cannot
// tell apart, nothing of the error is safe.
func withoutSecretInput(run rollout.GateRun, input rollout.GateInput) string {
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
	const shortest = 4 // Anything shorter is in every sentence.
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortest })
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(run.Error)
}
