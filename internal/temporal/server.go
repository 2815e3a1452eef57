package temporal

import (
	"context"
	"fmt"

	"go.temporal.io/api/workflowservice/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollcall/rollcall/internal/state"
)

// oldestServer is the first release that has every call we make. Release 1.28 has no manager identity.
const oldestServer = "1.29.1"

// Probe returns the server's release. With a namespace, it also checks that the server accepts our credentials, because
// a self-hosted server tells its release to anybody.
func (c *Client) Probe(ctx context.Context, namespace string) (release string, failure *state.Error) {
	ctx = withScope(ctx, scope{namespace: namespace, priority: Urgent})
	info, err := c.service().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	if err != nil {
		return "", c.Classify(err)
	}
	release = info.GetServerVersion()
	if parsed, err := version.ParseGeneric(release); err == nil &&
		parsed.LessThan(version.MustParseGeneric(oldestServer)) {
		return release, &state.Error{Kind: state.ErrorUnsupported, Message: fmt.Sprintf(
			"Temporal at %s is release %s, which is too old for Worker Deployments; it must be %s or later", c.endpoint.HostPort,
			parsed, oldestServer)}
	}
	if namespace == "" {
		return release, nil
	}
	_, err = c.service().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if err != nil && c.Classify(err).Kind == state.ErrorDenied {
		return release, c.Classify(err)
	}
	return release, nil
}
