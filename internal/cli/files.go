package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/decode"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/takeover/migrate"
)

// manifests holds the objects of Rollcall's kinds from a set of files, as the API server would store them.
type manifests struct {
	workers     []*v1alpha1.WorkerDeployment
	templates   []*v1alpha1.WorkerResourceTemplate
	connections map[connectionKey]v1alpha1.ConnectionSpec
}

type connectionKey struct {
	namespace string
	state.ConnectionRef
}

func keyOf(namespace string, ref state.ConnectionRef) connectionKey {
	if ref.Cluster {
		namespace = ""
	}
	return connectionKey{namespace, ref}
}

// readManifests reads and validates files. Its error gives the file and line of each problem.
func readManifests(ctx context.Context, paths []string, stdin io.Reader, namespace string) (*manifests, error) {
	m := &manifests{connections: map[connectionKey]v1alpha1.ConnectionSpec{}}
	var errs []error
	for _, path := range expand(paths) {
		objects, err := readFile(path, stdin)
		if _, isPathError := errors.AsType[*os.PathError](err); isPathError {
			return nil, err
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
		for _, object := range objects {
			if !isRollcallObject(object) {
				continue
			}
			if key, line := object.Repeated(); line > 0 {
				errs = append(errs, fmt.Errorf("%s:%d: the key %.100q is there twice; remove one", path, line, key))
				continue
			}
			problems, err := m.add(ctx, object, namespace)
			for _, problem := range problems {
				field := cmp.Or(problem.Field, object.GetKind())
				errs = append(errs, fmt.Errorf("%s:%d: %s: %s", path, object.Line(problem.Field), field, problem.Detail))
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s:%d: %w", path, object.Line(""), err))
			}
		}
	}
	const maxProblems = 50
	return m, Failed(errors.Join(errs[:min(len(errs), maxProblems)]...))
}

// expand replaces a directory by the manifests in it, as kubectl does.
func expand(paths []string) (files []string) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, path)
		}
		for _, entry := range entries {
			if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files
}

func readFile(path string, stdin io.Reader) ([]manifest.Object, error) {
	if path == "-" {
		return manifest.Read(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Read(file)
}

// isRollcallObject reports whether an object is of one of Rollcall's kinds. It also matches an object in which
// either the kind or the version is misspelled, so that the mistake is reported.
func isRollcallObject(object manifest.Object) bool {
	kind := object.GroupVersionKind()
	return kind.Group == v1alpha1.GroupVersion.Group &&
		(kind.Version == v1alpha1.GroupVersion.Version ||
			slices.Contains(manifest.Kinds, kind.Kind) || migrate.NewKinds[kind.Kind] != "")
}

func (m *manifests) add(ctx context.Context, object manifest.Object, namespace string) ([]manifest.Problem, error) {
	switch kind := object.GroupVersionKind(); {
	case kind.Version != v1alpha1.GroupVersion.Version:
		return []manifest.Problem{{Field: "apiVersion", Detail: "must be " + v1alpha1.GroupVersion.String()}}, nil
	case migrate.NewKinds[kind.Kind] != "":
		return []manifest.Problem{{Field: "kind", Detail: `this is an old kind; "rollcall migrate" renames it`}}, nil
	}
	if problems, err := manifest.Admit(ctx, object.Unstructured); err != nil || len(problems) > 0 {
		return problems, err
	}
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace, metav1.NamespaceDefault))
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return nil, m.store(object.GetKind(), data)
}

func (m *manifests) store(kind string, data []byte) (err error) {
	switch kind {
	case workerKind:
		object := &v1alpha1.WorkerDeployment{}
		if err = decode.Unmarshal(data, object); err == nil {
			m.workers = append(m.workers, object)
		}
	case "WorkerResourceTemplate":
		m.templates = append(m.templates, &v1alpha1.WorkerResourceTemplate{})
		err = json.Unmarshal(data, m.templates[len(m.templates)-1])
	default:
		var connection v1alpha1.Connection
		err = json.Unmarshal(data, &connection)
		ref := state.ConnectionRef{Name: connection.Name, Cluster: kind != "Connection"}
		m.connections[keyOf(connection.Namespace, ref)] = connection.Spec
	}
	return err
}
