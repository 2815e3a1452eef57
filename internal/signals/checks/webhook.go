package checks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/outbound"
)

// webhookRequest is the body that a webhook gets. Its JSON is public.
type webhookRequest struct {
	Check             string         `json:"check"`
	Namespace         string         `json:"namespace"`
	Name              string         `json:"name"`
	TemporalNamespace string         `json:"temporalNamespace"`
	Target            webhookVersion `json:"target"`
	Current           webhookVersion `json:"current,omitzero"`
	RampPercentage    float32        `json:"rampPercentage"`
	WindowStart       time.Time      `json:"windowStart"`
	WindowEnd         time.Time      `json:"windowEnd"`
	DryRun            bool           `json:"dryRun"`
}

type webhookVersion struct {
	BuildID     string   `json:"buildID"`
	Deployments []string `json:"deployments"`
}

var webhookResults = map[string]analysis.CheckResult{
	"Pass": {Result: v1alpha1.SignalPass},
	"Fail": {Result: v1alpha1.SignalFail, Message: "The webhook answers Fail."},
	"Wait": {Result: v1alpha1.SignalNoData, Waits: true, Message: "The webhook answers Wait."},
}

func (r *Runner) askWebhook(ctx context.Context, to outbound.Endpoint, q question) (analysis.CheckResult, error) {
	if !to.Signs() {
		return analysis.CheckResult{}, errors.New("its Secret has no key signingKey")
	}
	worker, end := q.target.Worker, q.at.UTC().Truncate(time.Second)
	body, _ := json.Marshal(webhookRequest{ // It holds only plain data.
		Check: q.Name, Namespace: worker.Namespace, Name: worker.Name, TemporalNamespace: worker.TemporalNamespace,
		Target:         webhookVersion{string(q.target.Build), q.target.Deployments},
		Current:        webhookVersion{string(q.current.Build), q.current.Deployments},
		RampPercentage: float32(q.share), WindowStart: end.Add(-q.Window), WindowEnd: end, DryRun: q.dryRun,
	})
	reply, err := r.HTTP.Post(ctx, to, outbound.Message{ID: rand.Text(), ContentType: "application/json", Body: body})
	if err != nil {
		return analysis.CheckResult{}, err
	}
	var answer struct {
		Result string `json:"result"`
	}
	_ = json.Unmarshal(reply, &answer) // The result then stays empty.
	result, known := webhookResults[answer.Result]
	if !known {
		return result, errors.New(`its reply is not {"result": "Pass"}, "Fail" or "Wait"`)
	}
	return result, nil
}
