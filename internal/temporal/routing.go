package temporal

import (
	"context"
	"encoding/json"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

const (
	metadataController        = "temporal.io/controller"
	metadataControllerVersion = "temporal.io/controller-version"
)

// ClaimManager sets the manager identity to ours. Like every write of the routing, it fails unless token is the latest
// conflict token, and it returns the next token.
func (d Deployment) ClaimManager(ctx context.Context, token []byte) ([]byte, *state.Error) {
	reply, err := d.Client.service().SetWorkerDeploymentManager(d.scoped(ctx),
		&workflowservice.SetWorkerDeploymentManagerRequest{
			Namespace: d.Namespace, DeploymentName: d.Name, Identity: d.Identity, ConflictToken: token,
			NewManagerIdentity: &workflowservice.SetWorkerDeploymentManagerRequest_Self{Self: true},
		})
	return reply.GetConflictToken(), d.errorOf(err)
}

// Route gives a version its share of new workflows. The zero Route clears the ramp, and an empty build ID means
// unversioned workers.
//
// A rollback skips Temporal's check for missing queues. The bad version may have added a queue, and that must not keep
// the traffic on it.
func (d Deployment) Route(ctx context.Context, route state.Route, token []byte) ([]byte, *state.Error) {
	if route.Share == state.All {
		reply, err := d.Client.service().SetWorkerDeploymentCurrentVersion(d.scoped(ctx),
			&workflowservice.SetWorkerDeploymentCurrentVersionRequest{
				Namespace: d.Namespace, DeploymentName: d.Name, Identity: d.Identity, ConflictToken: token,
				BuildId: string(route.Build), IgnoreMissingTaskQueues: route.Rollback || route.IgnoreMissingQueues,
			})
		return reply.GetConflictToken(), d.errorOf(err)
	}
	reply, err := d.Client.service().SetWorkerDeploymentRampingVersion(d.scoped(ctx),
		&workflowservice.SetWorkerDeploymentRampingVersionRequest{
			Namespace: d.Namespace, DeploymentName: d.Name, Identity: d.Identity, ConflictToken: token,
			BuildId: string(route.Build), Percentage: float32(route.Share), IgnoreMissingTaskQueues: route.IgnoreMissingQueues,
		})
	return reply.GetConflictToken(), d.errorOf(err)
}

// SetMetadata names the controller and its release in a version's metadata.
func (d Deployment) SetMetadata(ctx context.Context, build state.BuildID, release string) *state.Error {
	_, err := d.Client.service().UpdateWorkerDeploymentVersionMetadata(d.scoped(ctx),
		&workflowservice.UpdateWorkerDeploymentVersionMetadataRequest{
			Namespace: d.Namespace, DeploymentVersion: d.version(build), Identity: d.Identity,
			UpsertEntries: map[string]*commonpb.Payload{
				metadataController:        textPayload(d.Identity),
				metadataControllerVersion: textPayload(release),
			},
		})
	return d.errorOf(err)
}

// DeleteVersion deletes a version in Temporal.
func (d Deployment) DeleteVersion(ctx context.Context, build state.BuildID) *state.Error {
	_, err := d.Client.service().DeleteWorkerDeploymentVersion(d.scoped(ctx),
		&workflowservice.DeleteWorkerDeploymentVersionRequest{
			Namespace: d.Namespace, DeploymentVersion: d.version(build), Identity: d.Identity,
		})
	return d.errorOf(err)
}

// Delete deletes the worker deployment, which must have no versions.
func (d Deployment) Delete(ctx context.Context) *state.Error {
	_, err := d.Client.service().DeleteWorkerDeployment(d.scoped(ctx), &workflowservice.DeleteWorkerDeploymentRequest{
		Namespace: d.Namespace, DeploymentName: d.Name, Identity: d.Identity,
	})
	return d.errorOf(err)
}

func (d Deployment) errorOf(err error) *state.Error {
	if err == nil {
		return nil
	}
	return d.Client.Classify(err)
}

func encoded(encoding v1alpha1.Encoding, data []byte) *commonpb.Payload {
	return &commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte(encoding)}, Data: data}
}

func textPayload(text string) *commonpb.Payload {
	data, _ := json.Marshal(text) // A string always encodes.
	return encoded(v1alpha1.EncodingJSON, data)
}

// PayloadText is empty for anything but a payload that holds a JSON string.
func PayloadText(payload *commonpb.Payload) (text string) {
	_ = json.Unmarshal(payload.GetData(), &text)
	return text
}
