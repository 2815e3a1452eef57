package incumbent

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// resources are the upstream controller's resources. Other operators have resources in the same API group.
var resources = []string{
	"workerdeployments", "connections", "clusterconnections", "workerresourcetemplates",
	"temporalworkerdeployments", "temporalconnections",
}

func matchesOtherResources(rule admissionv1.RuleWithOperations) bool {
	return !slices.Equal(rule.APIGroups, []string{"temporal.io"}) ||
		slices.ContainsFunc(rule.Resources, func(resource string) bool { return !slices.Contains(resources, resource) })
}

// Webhooks returns, as KIND/NAME, the webhook configurations that match only the upstream controller's
// resources. After the webhook server is removed, these configurations make every write of those resources fail.
func Webhooks(ctx context.Context, reader client.Reader) (names []string, err error) {
	var (
		validating admissionv1.ValidatingWebhookConfigurationList
		mutating   admissionv1.MutatingWebhookConfigurationList
	)
	err = errors.Join(reader.List(ctx, &validating), reader.List(ctx, &mutating))
	addIfUpstream := func(name string, rules []admissionv1.RuleWithOperations) {
		if len(rules) > 0 && !slices.ContainsFunc(rules, matchesOtherResources) {
			names = append(names, name)
		}
	}
	for _, config := range validating.Items {
		var rules []admissionv1.RuleWithOperations
		for _, webhook := range config.Webhooks {
			rules = append(rules, webhook.Rules...)
		}
		addIfUpstream("validatingwebhookconfiguration/"+config.Name, rules)
	}
	for _, config := range mutating.Items {
		var rules []admissionv1.RuleWithOperations
		for _, webhook := range config.Webhooks {
			rules = append(rules, webhook.Rules...)
		}
		addIfUpstream("mutatingwebhookconfiguration/"+config.Name, rules)
	}
	return names, err
}
