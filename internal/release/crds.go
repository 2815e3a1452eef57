package release

import (
	"context"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// annotationSchema numbers the schema of a CRD.
const annotationSchema = "rollcall.dev/schema-revision"

// schemaRevisions are those that this release needs. An older schema would prune what we write, so raise
// a resource's number, and its marker in api/, in each release that adds a field to it.
var schemaRevisions = map[string]int{"clusterconnections": 1, "connections": 1, "workerdeployments": 2, "workerresourcetemplates": 1}

// Resources are those of temporal.io whose CRDs this release needs.
var Resources = slices.Sorted(maps.Keys(schemaRevisions))

// ReadCRD reports whether a resource's CRD is Rollcall's, and new enough. The CRD has its name in any case.
func ReadCRD(ctx context.Context, reader client.Reader, resource string) (crd *metav1.PartialObjectMetadata, current bool, err error) {
	crd = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	crd.Name = resource + ".temporal.io"
	err = reader.Get(ctx, client.ObjectKeyFromObject(crd), crd)
	revision, _ := strconv.Atoi(crd.Annotations[annotationSchema]) // Another's has none.
	return crd, revision >= schemaRevisions[resource], err
}
