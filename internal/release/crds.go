package release

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// annotationSchema numbers the schema of a CRD. An older one would prune what we write, so raise
	// schemaRevision, and the markers in api/, with each field that a release adds.
	annotationSchema = "rollcall.dev/schema-revision"
	schemaRevision   = 1
)

// Resources are those of temporal.io whose CRDs this release needs.
var Resources = []string{"clusterconnections", "connections", "workerdeployments", "workerresourcetemplates"}

// ReadCRD reports whether a resource's CRD is Rollcall's, and new enough. The CRD has its name in any case.
func ReadCRD(ctx context.Context, reader client.Reader, resource string) (crd *metav1.PartialObjectMetadata, current bool, err error) {
	crd = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	crd.Name = resource + ".temporal.io"
	err = reader.Get(ctx, client.ObjectKeyFromObject(crd), crd)
	revision, _ := strconv.Atoi(crd.Annotations[annotationSchema]) // Another's has none.
	return crd, revision >= schemaRevision, err
}
