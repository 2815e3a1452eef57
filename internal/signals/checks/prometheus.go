package checks

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	rollcallv1alpha1 "github.com/rollcall/rollcall/api/rollcall/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/outbound"
)

func (r *Runner) askPrometheus(
	ctx context.Context, to outbound.Endpoint, spec rollcallv1alpha1.ClusterCheckProviderSpec, q question,
) (result analysis.CheckResult, err error) {
	template, err := templateOf(spec, q.Check)
	if err != nil {
		return result, err
	}
	if result.Query, err = analysis.ResolveQuery(template, q.target, q.Window); err != nil {
		return result, err
	}
	query, current := result.Query, math.NaN()
	target, err := r.valueOf(ctx, to, query, q.at)
	if err == nil && q.Compares() && len(q.current.Deployments) > 0 {
		var ofCurrent string
		if ofCurrent, err = analysis.ResolveQuery(template, q.current, q.Window); err == nil {
			current, err = r.valueOf(ctx, to, ofCurrent, q.currentAt)
		}
	}
	if err == nil {
		result = q.JudgeValues(target, current)
	}
	result.Query = fmt.Sprintf("%.4000s", query) // With many worker groups, each {{pods}} is long.
	return result, err
}

func templateOf(spec rollcallv1alpha1.ClusterCheckProviderSpec, check analysis.Check) (string, error) {
	switch wanted := check.Prometheus; {
	case wanted.Preset != "":
		return analysis.Presets[wanted.Preset], nil
	case wanted.Query != "" && !spec.AllowQueries:
		return "", errors.New(
			"it runs only presets and its own templates; use one, or ask its administrator for allowQueries")
	case wanted.Query != "":
		return wanted.Query, nil
	}
	i := slices.IndexFunc(spec.Templates,
		func(t rollcallv1alpha1.QueryTemplate) bool { return t.Name == check.Prometheus.Template })
	if i < 0 {
		return "", fmt.Errorf("it has no template %q", check.Prometheus.Template)
	}
	return spec.Templates[i].Query, nil
}

// valueOf returns NaN if the query gives no series, or no finite number.
func (r *Runner) valueOf(ctx context.Context, to outbound.Endpoint, query string, at time.Time) (float64, error) {
	server, err := api.NewClient(api.Config{Address: to.URL(), RoundTripper: r.HTTP.RoundTripper(to)})
	var reply model.Value
	if err == nil {
		reply, _, err = prometheus.NewAPI(server).Query(ctx, query, at)
	}
	if err != nil {
		return 0, describe(err)
	}
	value := math.NaN()
	switch typed := reply.(type) {
	case *model.Scalar:
		value = float64(typed.Value)
	case model.Vector:
		if len(typed) > 1 {
			return 0, fmt.Errorf("the query gives %d series; combine them into one, such as with sum()", len(typed))
		} else if len(typed) == 1 && typed[0] != nil && typed[0].Histogram == nil {
			value = float64(typed[0].Value)
		}
	default:
		return 0, errors.New("the query gives a range or text, and not one number")
	}
	if math.IsInf(value, 0) {
		return math.NaN(), nil
	}
	return value, nil
}

// describe never quotes an error of the Prometheus client, which has the address or text of the reply.
func describe(err error) error {
	if status, ok := errors.AsType[outbound.StatusError](err); ok {
		if status == http.StatusBadRequest || status == http.StatusUnprocessableEntity {
			return fmt.Errorf("%w; try the resolved query in Prometheus to see what is wrong with it", status)
		}
		return status
	}
	if ours, ok := errors.AsType[outbound.Error](err); ok {
		return ours
	}
	return errors.New("its reply is not a result of Prometheus' query API")
}
