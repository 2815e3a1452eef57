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
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// Deployment reads and changes one worker deployment.
type Deployment struct {
	Client    *Client
	Namespace string
	Name      string
	// Identity is our name in Temporal.
	Identity string
	Priority Priority
}

// Deployment returns a WorkerDeployment's worker deployment on this client's server.
func (c *Client) Deployment(worker workload.Worker, identity string, priority Priority) Deployment {
	return Deployment{
		Client: c, Namespace: worker.TemporalNamespace, Name: worker.TemporalName(), Identity: identity, Priority: priority,
	}
}

func (d Deployment) scope() scope {
	tenant, _, _ := strings.Cut(d.Name, "/")
	return scope{d.Namespace, d.Priority, tenant}
}

func (d Deployment) scoped(ctx context.Context) context.Context { return withScope(ctx, d.scope()) }

// HasTokens reports whether the namespace's budget lets a reconcile of this priority begin its calls.
func (d Deployment) HasTokens() bool {
	return d.Client.limits(d.Namespace).hasTokens(d.scope())
}

// HasSpareTokens reports whether calls that nothing depends on may be made now.
func (d Deployment) HasSpareTokens() bool {
	d.Priority = Idle
	return d.HasTokens()
}

// HasVisibilityTokens reports whether few enough visibility queries are waiting to start a measurement.
func (d Deployment) HasVisibilityTokens() bool {
	return shortQueue(d.Client.limits(d.Namespace).visibility.Limiter)
}

func (d Deployment) version(build state.BuildID) *deploymentpb.WorkerDeploymentVersion {
	return &deploymentpb.WorkerDeploymentVersion{DeploymentName: d.Name, BuildId: string(build)}
}

// Describe reads the routing, and the summary of each version.
func (d Deployment) Describe(ctx context.Context) (state.Reading[state.Routing], map[state.BuildID]state.Registration) {
	reply, err := d.Client.service().DescribeWorkerDeployment(d.scoped(ctx),
		&workflowservice.DescribeWorkerDeploymentRequest{Namespace: d.Namespace, DeploymentName: d.Name})
	if isNotFound(err) {
		return state.NotFound[state.Routing](time.Now()), nil
	}
	if err != nil {
		return state.Failed[state.Routing](d.Client.Classify(err)), nil
	}
	info := reply.GetWorkerDeploymentInfo()
	routing := routingOf(info.GetRoutingConfig())
	routing.Manager, routing.LastModifier = info.GetManagerIdentity(), info.GetLastModifierIdentity()
	routing.Token = reply.GetConflictToken()
	versions := map[state.BuildID]state.Registration{}
	for _, summary := range info.GetVersionSummaries() {
		if build := state.BuildID(summary.GetDeploymentVersion().GetBuildId()); build != "" {
			versions[build] = registration(summary, build, routing)
		}
	}
	return state.Found(routing, time.Now()), versions
}

func routingOf(config *deploymentpb.RoutingConfig) state.Routing {
	return state.Routing{
		Current:      state.BuildID(config.GetCurrentDeploymentVersion().GetBuildId()),
		Ramping:      state.BuildID(config.GetRampingDeploymentVersion().GetBuildId()),
		Share:        state.Percent(config.GetRampingVersionPercentage()),
		CurrentSince: TimeOf(config.GetCurrentVersionChangedTime()),
		RampingSince: TimeOf(config.GetRampingVersionChangedTime()),
		ShareSince:   TimeOf(config.GetRampingVersionPercentageChangedTime()),
	}
}

// registration trusts the routing more than the summary, which Temporal updates a moment later.
func registration(
	summary *deploymentpb.WorkerDeploymentInfo_WorkerDeploymentVersionSummary, build state.BuildID, routing state.Routing,
) state.Registration {
	r := state.Registration{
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
	case status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_CURRENT,
		status == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_RAMPING:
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

// DescribeVersion reads the queues of a version. Describe has just listed that version, so NotFound is an error.
func (d Deployment) DescribeVersion(ctx context.Context, build state.BuildID) state.Reading[state.Details] {
	reply, err := d.Client.service().DescribeWorkerDeploymentVersion(d.scoped(ctx),
		&workflowservice.DescribeWorkerDeploymentVersionRequest{Namespace: d.Namespace, DeploymentVersion: d.version(build)})
	if err != nil {
		return state.Failed[state.Details](d.Client.Classify(err))
	}
	info := reply.GetWorkerDeploymentVersionInfo()
	details := state.Details{HasMetadata: info.GetMetadata().GetEntries()[metadataController] != nil}
	if info.GetStatus() == enumspb.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED {
		details.DrainedSince = TimeOf(info.GetDrainageInfo().GetLastChangedTime())
	}
	for _, queue := range reply.GetVersionTaskQueues() {
		for queueType, protoType := range queueTypes {
			if queue.GetType() == protoType {
				details.Queues = append(details.Queues, state.Queue{Name: queue.GetName(), Type: queueType})
			}
		}
	}
	slices.SortFunc(details.Queues, state.Queue.Compare)
	return state.Found(details, time.Now())
}

// TimeOf returns the zero time for nil.
func TimeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
