package analysis

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// Subject is a version that a check asks about.
type Subject struct {
	Worker workload.Worker
	Build  workload.BuildID
	// Deployments are the names of its Deployments. There are none for unversioned workers.
	Deployments []string
}

// PodPattern is a regular expression for the names of the version's pods. Kubernetes adds the ReplicaSet's hash and
// five characters to a Deployment's name. If that would be too long, it cuts the hash and the dash after it.
func (s Subject) PodPattern() string {
	names := strings.ReplaceAll(strings.Join(s.Deployments, "|"), ".", "[.]")
	return "(" + names + ")-[a-z0-9]{1,10}-?[a-z0-9]{5}"
}

var (
	token = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)
	// plainName matches what has no meaning in any kind of PromQL string, and only the dot in a regular expression.
	plainName = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)
)

// ResolveQuery replaces the tokens of a query. A tenant chooses the names, and an administrator may have written the
// query, so it refuses any name that could end a string.
func ResolveQuery(query string, of Subject, window time.Duration) (resolved string, err error) {
	if !plainName.MatchString(of.Worker.Namespace + string(of.Build) + strings.Join(of.Deployments, "")) {
		return "", fmt.Errorf("the version %.100q has characters that cannot go into a query", of.Build)
	}
	values := map[string]string{
		"namespace": of.Worker.Namespace, "pods": of.PodPattern(), "buildID": string(of.Build),
		"window": fmt.Sprintf("%.0fs", window.Seconds()),
	}
	resolved = token.ReplaceAllStringFunc(query, func(written string) string {
		value, known := values[token.FindStringSubmatch(written)[1]]
		if !known {
			err = cmp.Or(err, fmt.Errorf(
				"%.100s is not a token; use {{namespace}}, {{pods}}, {{buildID}} or {{window}}", written))
		}
		return value
	})
	return resolved, err
}

// Presets has the query of each preset. The Java and Go SDKs usually add _total and _seconds to a name. The other SDKs
// add nothing, and count milliseconds. A counter of failures does not exist until the first failure.
var Presets = map[v1alpha1.CheckPreset]string{
	v1alpha1.PresetActivityErrors: fmt.Sprintf("(%s or %s or vector(0)) / (%s or %s)",
		rateOf("failed_total"), rateOf("failed"), rateOf("latency_seconds_count"), rateOf("latency_count")),
	v1alpha1.PresetActivityLatency: fmt.Sprintf("%s / %s or %s / 1000 / %s",
		rateOf("latency_seconds_sum"), rateOf("latency_seconds_count"), rateOf("latency_sum"), rateOf("latency_count")),
}

func rateOf(metric string) string {
	return `sum(rate(temporal_activity_execution_` + metric + `{namespace="{{namespace}}",pod=~"{{pods}}"}[{{window}}]))`
}
