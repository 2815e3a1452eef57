package incumbent

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// resources are its own. Other operators have kinds in the same group.
var resources = []string{"workerdeployments", "connections", "clusterconnections", "workerresourcetemplates", "temporalworkerdeployments", "temporalconnections"}

func foreign(rule admissionv1.RuleWithOperations) bool {
	return !slices.Equal(rule.APIGroups, []string{"temporal.io"}) ||
		slices.ContainsFunc(rule.Resources, func(resource string) bool { return !slices.Contains(resources, resource) })
}

// Webhooks returns, as KIND/NAME, the configurations that send only its kinds to a webhook.
// Once their server is gone, they refuse every write of those kinds.
func Webhooks(ctx context.Context, reader client.Reader) (names []string, err error) {
	var (
		validating admissionv1.ValidatingWebhookConfigurationList
		mutating   admissionv1.MutatingWebhookConfigurationList
	)
	err = errors.Join(reader.List(ctx, &validating), reader.List(ctx, &mutating))
	note := func(name string, rules []admissionv1.RuleWithOperations) {
		if len(rules) > 0 && !slices.ContainsFunc(rules, foreign) {
			names = append(names, name)
		}
	}
	for _, config := range validating.Items {
		var rules []admissionv1.RuleWithOperations
		for _, webhook := range config.Webhooks {
			rules = append(rules, webhook.Rules...)
		}
		note("validatingwebhookconfiguration/"+config.Name, rules)
	}
	for _, config := range mutating.Items {
		var rules []admissionv1.RuleWithOperations
		for _, webhook := range config.Webhooks {
			rules = append(rules, webhook.Rules...)
		}
		note("mutatingwebhookconfiguration/"+config.Name, rules)
	}
	return names, err
}
