package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// maxSourceReads bounds the ConfigMaps and Secrets that one check reads.
const maxSourceReads = 100

// sourceChecks is the last check of the ConfigMaps and Secrets that an object's pods need. We may read those
// only by name, so nothing tells us of a deletion.
type sourceChecks struct {
	missing sets.Set[workload.Source]
	at      time.Time
	// generation has been the object's since changed.
	generation int64
	changed    time.Time
}

// due is soon after a change of the spec, which is when a GitOps tool prunes, and then less and less often.
func (c *sourceChecks) due(s *rollout.Snapshot) bool {
	if c.generation != s.Spec.Generation {
		c.generation, c.changed = s.Spec.Generation, s.Now
		return true
	}
	freshness := s.Settings.PollerFreshness
	interval := min(max(c.at.Sub(c.changed)/2, freshness/8), 10*freshness)
	if len(c.missing) > 0 {
		interval = freshness / 8
	}
	if slices.ContainsFunc(s.Versions, func(v *rollout.Version) bool {
		return slices.ContainsFunc(v.Groups, func(g *rollout.Group) bool { return g.SlowToStart(s.Now) })
	}) {
		interval = 2 * time.Second
	}
	return s.Now.Sub(c.at) >= interval
}

// readSources finds what the pods of each Deployment need and lack, whether or not it has pods.
func (p *pass) readSources(ctx context.Context) {
	s, checks := p.snapshot, &p.memory.sources
	due := checks.due(s)
	if !due && len(checks.missing) == 0 {
		return
	}
	needs, all := map[*rollout.Group][]workload.Source{}, []workload.Source(nil)
	credentials := credentialsOf(s.Connections[s.Spec.Connection].Value)
	for _, v := range s.Versions {
		for _, g := range v.Groups {
			if g.Deployment != nil {
				// The Connection's own Secrets are read for each pass, and reported with it.
				needs[g] = slices.DeleteFunc(workload.RequiredSources(&g.Deployment.Spec.Template.Spec), func(source workload.Source) bool { return credentials.Has(source.Object()) })
				all = append(all, needs[g]...)
			}
		}
	}
	if due {
		checks.missing, checks.at = p.findMissing(ctx, all, checks.missing), s.Now
	}
	for g, sources := range needs {
		g.Missing = slices.DeleteFunc(sources, func(source workload.Source) bool { return !checks.missing.Has(source) })
	}
}

func credentialsOf(connection v1alpha1.ConnectionSpec) sets.Set[workload.Source] {
	names := sets.New[workload.Source]()
	add := func(name string) { names.Insert(workload.Source{Kind: workload.Secret, Name: name}) }
	if ref := connection.MutualTLSSecretRef; ref != nil {
		add(ref.Name)
	}
	if ref := connection.APIKeySecretRef; ref != nil {
		add(ref.Name)
	}
	if tls := connection.TLS; tls != nil && tls.CACertSecretRef != nil {
		add(tls.CACertSecretRef.Name)
	}
	return names
}

// findMissing reads each object once. What cannot be read, or may not, stays as it was last found.
func (p *pass) findMissing(ctx context.Context, sources []workload.Source, before sets.Set[workload.Source]) sets.Set[workload.Source] {
	type content struct {
		keys []string
		err  error
	}
	read, missing := map[workload.Source]content{}, sets.New[workload.Source]()
	for _, source := range sources {
		found, done := read[source.Object()]
		if !done && len(read) == maxSourceReads {
			continue
		} else if !done {
			found.keys, found.err = p.keysOf(ctx, source)
			read[source.Object()] = found
		}
		switch {
		case apierrors.IsNotFound(found.err),
			found.err != nil && before.Has(source),
			found.err == nil && source.Key != "" && !slices.Contains(found.keys, source.Key):
			missing.Insert(source)
		}
	}
	return missing
}

func (p *pass) keysOf(ctx context.Context, source workload.Source) ([]string, error) {
	key := client.ObjectKey{Namespace: p.object.Namespace, Name: source.Name}
	if source.Kind == workload.Secret {
		var secret corev1.Secret
		err := p.live.Get(ctx, key, &secret)
		return slices.Collect(maps.Keys(secret.Data)), err
	}
	var configMap corev1.ConfigMap
	err := p.live.Get(ctx, key, &configMap)
	return slices.AppendSeq(slices.Collect(maps.Keys(configMap.Data)), maps.Keys(configMap.BinaryData)), err
}
