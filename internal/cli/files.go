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
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/decode"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/takeover/migrate"
)

// manifests holds the objects from a set of files. Those of Rollcall's kinds are as the API server would store them.
type manifests struct {
	workers     []workerManifest
	templates   []templateManifest
	connections map[connectionKey]v1alpha1.ConnectionSpec
	// ours has every object of Rollcall's kinds, and others has the rest.
	ours, others []source
	// unread are the entries of a directory that kubectl would not read either.
	unread []string
}

// source is an object in a file.
type source struct {
	path string
	manifest.Object
}

// describe starts a message with the file, the line and the field that it is about.
func (s source) describe(field, message string) string {
	return fmt.Sprintf("%s:%d: %s: %s", s.path, s.Line(field), cmp.Or(field, s.GetKind()), message)
}

func (s source) errors(problems []manifest.Problem) (errs []error) {
	for _, problem := range problems {
		errs = append(errs, errors.New(s.describe(problem.Field, problem.Detail)))
	}
	return errs
}

type workerManifest struct {
	*v1alpha1.WorkerDeployment
	source source
}

type templateManifest struct {
	*v1alpha1.WorkerResourceTemplate
	source source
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
	paths, m.unread = expand(paths)
	for _, path := range paths {
		objects, err := readFile(path, stdin)
		if _, isPathError := errors.AsType[*os.PathError](err); isPathError {
			return nil, err
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
		for _, object := range objects {
			errs = append(errs, m.add(ctx, source{path, object}, namespace)...)
		}
	}
	return m, failedWith(errs)
}

// failedWith joins the first problems into an error with the exit code 1.
func failedWith(errs []error) error {
	const maxProblems = 50
	return Failed(errors.Join(errs[:min(len(errs), maxProblems)]...))
}

// expand replaces a directory by the manifests in it, as kubectl does. It returns the directory's other entries too.
func expand(paths []string) (files, unread []string) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, path)
		}
		for _, entry := range entries {
			switch name := entry.Name(); {
			case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)):
				files = append(files, filepath.Join(path, name))
			case !strings.HasPrefix(name, "."):
				unread = append(unread, filepath.Join(path, name))
			}
		}
	}
	return files, unread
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

// isRollcallObject reports whether an object is meant to be of one of Rollcall's kinds. It also matches an object in
// which either the kind or the apiVersion is misspelled, so that the mistake is reported.
func isRollcallObject(object manifest.Object) bool {
	kind := object.GroupVersionKind()
	knownKind := slices.Contains(manifest.Kinds, kind.Kind) || migrate.NewKinds[kind.Kind] != ""
	if kind.Group == v1alpha1.GroupVersion.Group {
		return knownKind || kind.Version == v1alpha1.GroupVersion.Version
	}
	// Many operators have a kind called Connection, but each has a group.
	return knownKind && (kind.Group == "" || !strings.HasSuffix(kind.Kind, "Connection"))
}

func (m *manifests) add(ctx context.Context, object source, namespace string) []error {
	refuse := func(field, detail string) []error {
		return object.errors([]manifest.Problem{{Field: field, Detail: detail}})
	}
	ours := isRollcallObject(object.Object)
	// A repeated key in another object matters too if it hides one of ours, as a missing "---" does.
	if key, line := object.Repeated(); line > 0 && (ours || key == "apiVersion" || key == "kind") {
		return []error{fmt.Errorf(`%s:%d: the key %.100q is there twice; remove one, or put "---" between two objects`,
			object.path, line, key)}
	}
	switch {
	case object.GetAPIVersion() == "":
		return refuse("apiVersion", "the object has none; check the spelling")
	case object.GetKind() == "":
		return refuse("kind", "the object has none; check the spelling")
	case !ours:
		if sourceOf(object).Kind != "" {
			object.SetNamespace(cmp.Or(object.GetNamespace(), namespace, metav1.NamespaceDefault))
		}
		m.others = append(m.others, object)
		return nil
	case object.GetAPIVersion() != v1alpha1.GroupVersion.String():
		return refuse("apiVersion", "must be "+v1alpha1.GroupVersion.String())
	case migrate.NewKinds[object.GetKind()] != "":
		return refuse("kind", `this is an old kind; "rollcall migrate" renames it`)
	}
	problems, err := manifest.Admit(ctx, object.Unstructured)
	if err == nil && len(problems) == 0 {
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace, metav1.NamespaceDefault))
		err = m.store(object)
	}
	if err != nil {
		return []error{fmt.Errorf("%s:%d: %w", object.path, object.Line(""), err)}
	}
	return object.errors(problems)
}

func (m *manifests) store(object source) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	m.ours = append(m.ours, object)
	switch kind := object.GetKind(); kind {
	case workerKind:
		worker := &v1alpha1.WorkerDeployment{}
		if err = decode.Unmarshal(data, worker); err == nil {
			m.workers = append(m.workers, workerManifest{worker, object})
		}
		return err
	case "WorkerResourceTemplate":
		template := &v1alpha1.WorkerResourceTemplate{}
		m.templates = append(m.templates, templateManifest{template, object})
		return json.Unmarshal(data, template)
	default:
		var connection v1alpha1.Connection
		err = json.Unmarshal(data, &connection)
		ref := state.ConnectionRef{Name: connection.Name, Cluster: kind != "Connection"}
		m.connections[keyOf(connection.Namespace, ref)] = connection.Spec
		return err
	}
}
