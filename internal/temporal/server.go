package temporal

import (
	"context"
	"fmt"

	namespacepb "go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// oldestServer is the first release that has every call we make. Release 1.28 has no manager identity.
const oldestServer = "1.29.1"

// Server is what a Temporal server says about itself.
type Server struct {
	Release string
	// Missing are the optional features that a namespace lacks. FeaturesKnown is set if that namespace was described.
	Missing       []v1alpha1.MissingFeature
	FeaturesKnown bool
}

// Probe describes the server. With a namespace, it also checks that the server accepts our credentials, because a
// self-hosted server tells its release to anybody.
func (c *Client) Probe(ctx context.Context, namespace string) (Server, *state.Error) {
	ctx = withScope(ctx, scope{namespace: namespace, priority: Urgent})
	info, err := c.service().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	if err != nil {
		return Server{}, c.Classify(err)
	}
	server := Server{Release: info.GetServerVersion()}
	if parsed, err := version.ParseGeneric(server.Release); err == nil &&
		parsed.LessThan(version.MustParseGeneric(oldestServer)) {
		return server, &state.Error{Kind: state.ErrorUnsupported, Message: fmt.Sprintf(
			"Temporal at %s is release %s, which is too old for Worker Deployments; it must be %s or later", c.endpoint.HostPort,
			parsed, oldestServer)}
	}
	if namespace == "" {
		return server, nil
	}
	described, err := c.service().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if err != nil && c.Classify(err).Kind == state.ErrorDenied {
		return server, c.Classify(err)
	}
	if capabilities := described.GetNamespaceInfo().GetCapabilities(); capabilities != nil {
		server.Missing, server.FeaturesKnown = missingFeatures(capabilities), true
	}
	return server, nil
}

func missingFeatures(capabilities *namespacepb.NamespaceInfo_Capabilities) (missing []v1alpha1.MissingFeature) {
	if !capabilities.GetReportedProblemsSearchAttribute() {
		missing = append(missing, v1alpha1.MissingFeature{
			Name: "ReportedProblems",
			Message: "The server does not report stuck workflows. So the status never shows WorkflowsStuck, and the " +
				"analysis misses some of them. This needs Temporal 1.30 or later, with " +
				"system.numConsecutiveWorkflowTaskProblemsToTriggerSearchAttribute above 0.",
		})
	}
	if !capabilities.GetWorkerHeartbeats() {
		missing = append(missing, v1alpha1.MissingFeature{
			Name: "WorkerHeartbeats",
			Message: "The server keeps no worker heartbeats. So the status never shows ActivitiesFailing, and the " +
				"signals activityTasks and nexusTasks have no data. This needs Temporal 1.30 or later, with " +
				"frontend.WorkerHeartbeatsEnabled.",
		})
	}
	return missing
}
