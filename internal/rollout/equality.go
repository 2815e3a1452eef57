package rollout

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/conversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Semantic is equality.Semantic, but compares quantities by their canonical text. Comparing their
// values takes time that grows with the exponent, and anybody who edits a Deployment chooses that.
var Semantic = func() conversion.Equalities {
	equalities := conversion.Equalities{Equalities: maps.Clone(equality.Semantic.Equalities)}
	utilruntime.Must(equalities.AddFunc(func(a, b resource.Quantity) bool { return a.String() == b.String() }))
	return equalities
}()
