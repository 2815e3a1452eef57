package temporal

import (
	"context"
	"slices"
	"strings"
	"time"

	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
)

// Deployment reads and changes one worker deployment.
type Deployment struct {
	Client    *Client
	Namespace string
	Name      string
	// Identity is who we are to Temporal.
	Identity string
	Priority Priority
}

func (d Deployment) scope() scope {
	tenant, _, _ := strings.Cut(d.Name, "/")
	return scope{d.Namespace, d.Priority, tenant}
}

func (d Deployment) scoped(ctx context.Context) context.Context { return withScope(ctx, d.scope()) }

// HasTokens reports whether the namespace's budget allows a pass of this priority to begin its calls.
func (d Deployment) HasTokens() bool {
	return d.Client.limits(d.Namespace).hasTokens(d.scope())
}

// HasVisibilityTokens reports whether few enough visibility queries are waiting for a tally to join them.
func (d Deployment) HasVisibilityTokens() bool {
	return shortQueue(d.Client.limits(d.Namespace).visibility.Limiter)
}

func (d Deployment) version(build rollout.BuildID) *deploymentpb.WorkerDeploymentVersion {
	return &deploymentpb.WorkerDeploymentVersion{DeploymentName: d.Name, BuildId: string(build)}
}

// Describe reads the routing, and the summary of each version.
func (d Deployment) Describe(ctx context.Context) (rollout.Reading[rollout.Routing], map[rollout.BuildID]rollout.Registration) {
	reply, err := d.Client.service().DescribeWorkerDeployment(d.scoped(ctx),
		&workflowservice.DescribeWorkerDeploymentRequest{Namespace: d.Namespace, DeploymentName: d.Name})
	if isNotFound(err) {
		return rollout.NotFound[rollout.Routing](time.Now()), nil
	}
	if err != nil {
		return rollout.Failed[rollout.Routing](d.Client.classify(err)), nil
	}
	info := reply.GetWorkerDeploymentInfo()
	routing := routingOf(info.GetRoutingConfig())
	routing.Manager, routing.LastModifier, routing.Token = info.GetManagerIdentity(), info.GetLastModifierIdentity(), reply.GetConflictToken()
	versions := map[rollout.BuildID]rollout.Registration{}
	for _, summary := range info.GetVersionSummaries() {
		if build := rollout.BuildID(summary.GetDeploymentVersion().GetBuildId()); build != "" {
			versions[build] = registration(summary, build, routing)
		}
	}
	return rollout.Found(routing, time.Now()), versions
}

func routingOf(config *deploymentpb.RoutingConfig) rollout.Routing {
	return rollout.Routing{
		Current:      rollout.BuildID(config.GetCurrentDeploymentVersion().GetBuildId()),
		Ramping:      rollout.BuildID(config.GetRampingDeploymentVersion().GetBuildId()),
		Share:        rollout.Percent(config.GetRampingVersionPercentage()),
		CurrentSince: TimeOf(config.GetCurrentVersionChangedTime()),
		RampingSince: TimeOf(config.GetRampingVersionChangedTime()),
		ShareSince:   TimeOf(config.GetRampingVersionPercentageChangedTime()),
	}
}

// registration trusts the routing over a summary, which follows it a moment later.
func registration(summary *deploymentpb.WorkerDeploymentInfo_WorkerDeploymentVersionSummary, build rollout.BuildID, routing rollout.Routing) rollout.Registration {
	r := rollout.Registration{
		Created:       TimeOf(summary.GetCreateTime()),
		BecameCurrent: TimeOf(summary.GetLastCurrentTime()),
		Deactivated:   TimeOf(summary.GetLastDeactivationTime()),
		EverRouted:    summary.GetFirstActivationTime() != nil || summary.GetLastCurrentTime() != nil,
	}
	switch status := summary.GetStatus(); {
	case build == routing.Current:
		r.Status, r.EverRouted, r.BecameCurrent = v1alpha1.VersionCurrent, true, routing.CurrentSince
	case build == routing.Ramping:
		r.Status, r.EverRouted = v1alpha1.VersionRamping, true
	case status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_CURRENT, status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_RAMPING:
		r.Status, r.EverRouted = v1alpha1.VersionDraining, true
	case status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINING:
		r.Status = v1alpha1.VersionDraining
	case status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED:
		r.Status, r.DrainedSince = v1alpha1.VersionDrained, TimeOf(summary.GetDrainageInfo().GetLastChangedTime())
	case status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_CREATED:
		r.Status = v1alpha1.VersionCreated
	default:
		r.Status = v1alpha1.VersionInactive
	}
	return r
}

// DescribeVersion reads the queues of a version that Describe has listed, so NotFound is a fault.
func (d Deployment) DescribeVersion(ctx context.Context, build rollout.BuildID) rollout.Reading[rollout.Details] {
	reply, err := d.Client.service().DescribeWorkerDeploymentVersion(d.scoped(ctx),
		&workflowservice.DescribeWorkerDeploymentVersionRequest{Namespace: d.Namespace, DeploymentVersion: d.version(build)})
	if err != nil {
		return rollout.Failed[rollout.Details](d.Client.classify(err))
	}
	details := rollout.Details{HasMetadata: reply.GetWorkerDeploymentVersionInfo().GetMetadata().GetEntries()[metadataController] != nil}
	if info := reply.GetWorkerDeploymentVersionInfo(); info.GetStatus() == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED {
		details.DrainedSince = TimeOf(info.GetDrainageInfo().GetLastChangedTime())
	}
	for _, queue := range reply.GetVersionTaskQueues() {
		for queueType, protoType := range queueTypes {
			if queue.GetType() == protoType {
				details.Queues = append(details.Queues, rollout.Queue{Name: queue.GetName(), Type: queueType})
			}
		}
	}
	slices.SortFunc(details.Queues, rollout.Queue.Compare)
	return rollout.Found(details, time.Now())
}

func TimeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
