package temporal

import (
	"context"
	"fmt"

	"go.temporal.io/api/workflowservice/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollcall/rollcall/internal/rollout"
)

// oldestServer is a release with all that we call. The manager identity came last: 1.28 lacks it.
const oldestServer = "1.29.1"

// Probe asks the server for its release, and with a namespace, whether it accepts our credentials:
// a self-hosted server tells anybody its release.
func (c *Client) Probe(ctx context.Context, namespace string) (release string, failure *rollout.Error) {
	ctx = withScope(ctx, scope{namespace: namespace, priority: Urgent})
	info, err := c.service().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	if err != nil {
		return "", c.classify(err)
	}
	release = info.GetServerVersion()
	if parsed, err := version.ParseGeneric(release); err == nil && parsed.LessThan(version.MustParseGeneric(oldestServer)) {
		return release, &rollout.Error{Kind: rollout.ErrorUnsupported, Message: fmt.Sprintf(
			"Temporal at %s is release %s, which is too old for Worker Deployments; it must be %s or later", c.endpoint.HostPort, parsed, oldestServer)}
	}
	if namespace == "" {
		return release, nil
	}
	_, err = c.service().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if err != nil && c.classify(err).Kind == rollout.ErrorDenied {
		return release, c.classify(err)
	}
	return release, nil
}
