package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/state"
)

// fileCacheTime is how long after a rotation a call may still use the old content of a file.
const fileCacheTime = 5 * time.Second

// FileCredential is a credential that the administrator gives to the controller. A Connection can only name it. Its
// JSON is the value of the flag --credential, and so is public.
type FileCredential struct {
	Name string `json:"name"`
	// HostPort is the only address that the credential is sent to.
	HostPort   string `json:"hostPort"`
	ServerName string `json:"serverName"`
	// CAFile, if set, has the only certificates that are trusted.
	CAFile          string  `json:"caFile"`
	APIKeyFile      string  `json:"apiKeyFile"`
	CertificateFile string  `json:"certificateFile"`
	KeyFile         string  `json:"keyFile"`
	Allow           []Grant `json:"allow"`

	mu sync.Mutex
	// last is the last content that could be used.
	last                 Credentials
	err                  *state.Error
	readAt, failingSince time.Time
}

// Grant lets each of some Kubernetes namespaces use a credential for each of some Temporal namespaces.
type Grant struct {
	Namespaces         []string `json:"namespaces"`
	TemporalNamespaces []string `json:"temporalNamespaces"`
}

// anyNamespace stands for every namespace in a Grant.
const anyNamespace = "*"

// FileCredentials has the controller's credentials by name.
type FileCredentials map[string]*FileCredential

// ParseFileCredentials parses values of the flag --credential, in JSON or YAML. It does not read the files, because a
// sidecar may write them later.
func ParseFileCredentials(values []string) (FileCredentials, error) {
	all := FileCredentials{}
	for i, value := range values {
		f := &FileCredential{}
		err := yaml.UnmarshalStrict([]byte(value), f)
		if err == nil {
			err = f.validate()
		}
		if err == nil && all[f.Name] != nil {
			err = errors.New("another credential has this name")
		}
		if err != nil {
			return nil, fmt.Errorf("credential %d (%.63q): %w", i+1, f.Name, err)
		}
		all[f.Name] = f
	}
	return all, nil
}

func (f *FileCredential) validate() error {
	switch {
	case len(validation.IsDNS1123Label(f.Name)) > 0:
		return errors.New("name must have only lower-case letters, digits and '-', such as production")
	case !strings.Contains(f.HostPort, ":"),
		strings.HasPrefix(f.HostPort, "http") && strings.Contains(f.HostPort, "://"):
		return errors.New("hostPort must be as in a Connection, such as temporal.example.com:7233")
	case f.APIKeyFile == "" && f.CertificateFile == "":
		return errors.New("set apiKeyFile, or certificateFile and keyFile")
	case (f.CertificateFile == "") != (f.KeyFile == ""):
		return errors.New("set both certificateFile and keyFile; they may be the same file")
	case slices.ContainsFunc(f.paths(), func(path string) bool { return !filepath.IsAbs(path) }):
		return errors.New("give each file with its absolute path")
	case len(f.Allow) == 0:
		return errors.New("allow must say who may use it, such as [{namespaces: [shop], temporalNamespaces: [orders]}]")
	}
	for i, grant := range f.Allow {
		if len(grant.Namespaces) == 0 || len(grant.TemporalNamespaces) == 0 {
			return fmt.Errorf("allow[%d] needs both namespaces and temporalNamespaces; %q stands for all", i, anyNamespace)
		}
		for _, name := range grant.Namespaces {
			if name != anyNamespace && len(validation.IsDNS1123Label(name)) > 0 {
				return fmt.Errorf("allow[%d].namespaces: %.100q is neither the name of a namespace nor %q", i, name, anyNamespace)
			}
		}
	}
	return nil
}

func (f *FileCredential) paths() []string {
	all := []string{f.CAFile, f.APIKeyFile, f.CertificateFile, f.KeyFile}
	return slices.DeleteFunc(all, func(path string) bool { return path == "" })
}

// find returns the credential that a Connection names. It gives the same answer for a name that does not exist as for
// one that the namespace may not use, so that a tenant learns nothing about other credentials.
func (all FileCredentials) find(name, namespace, hostPort string) (*FileCredential, *state.Error) {
	f := all[name]
	if f == nil || !slices.ContainsFunc(f.Allow, func(g Grant) bool { return listed(g.Namespaces, namespace) }) {
		return nil, state.Errorf(state.ErrorCredentialNotAllowed,
			"The controller has no credential %q that the namespace %s may use; correct controllerCredentialRef, or ask "+
				"the controller's administrator to allow it", name, namespace)
	}
	if hostPort != f.HostPort {
		return nil, state.Errorf(state.ErrorCredentialNotAllowed,
			"The controller's credential %q is only for %s; set spec.hostPort to exactly that, and give the workers "+
				"another address in spec.workers.hostPort", name, f.HostPort)
	}
	return f, nil
}

// Permit returns an error unless a Kubernetes namespace may use the credentials in a Temporal namespace. A tenant's own
// Secrets may be used anywhere.
func (c Credentials) Permit(namespace, temporalNamespace string) *state.Error {
	f := c.Endpoint.Files
	if f == nil || slices.ContainsFunc(f.Allow, func(g Grant) bool {
		return listed(g.Namespaces, namespace) && listed(g.TemporalNamespaces, temporalNamespace)
	}) {
		return nil
	}
	return state.Errorf(state.ErrorCredentialNotAllowed,
		"The namespace %s may not use the controller's credential %q for the Temporal namespace %.200q; ask the "+
			"controller's administrator to allow it", namespace, f.Name, temporalNamespace)
}

func listed(names []string, name string) bool {
	return slices.Contains(names, name) || slices.Contains(names, anyNamespace)
}

// load returns what the files hold now. A certificate and its key are not replaced at the same moment, so content that
// cannot be used is reported only if it stays like that.
func (f *FileCredential) load() (Credentials, *state.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); now.Sub(f.readAt) >= fileCacheTime {
		loaded, err := f.read()
		if f.readAt = now; err == nil {
			f.last, f.err, f.failingSince = loaded, nil, time.Time{}
		} else {
			f.failingSince = cmp.Or(f.failingSince, now)
			if f.last.Endpoint.Files == nil || now.Sub(f.failingSince) >= state.FailureGracePeriod {
				f.err = err
			}
		}
	}
	return f.last, f.err
}

func (f *FileCredential) read() (c Credentials, failure *state.Error) {
	files := content{
		values: map[string][]byte{}, owner: fmt.Sprintf("The controller's credential %q", f.Name), entry: "file",
	}
	for _, path := range f.paths() {
		var err error
		if files.values[path], err = os.ReadFile(path); err != nil {
			if pathError, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathError.Err
			}
			failure = cmp.Or(failure, files.invalid("file %q cannot be read (%v)", path, err))
		}
	}
	c.Endpoint = f.endpoint()
	if f.APIKeyFile != "" {
		failure = cmp.Or(failure, c.addAPIKey(files, f.APIKeyFile))
	}
	if f.CertificateFile != "" {
		failure = cmp.Or(failure, c.addCertificate(files, f.CertificateFile, f.KeyFile))
	}
	if f.CAFile != "" {
		failure = cmp.Or(failure, c.addRoots(files, f.CAFile))
	}
	if failure != nil {
		failure.Message += ". Ask the controller's administrator to check what writes its files"
	}
	return c, failure
}

// endpoint has no content of a file, so it stays equal to itself when a file is rotated.
func (f *FileCredential) endpoint() Endpoint {
	return Endpoint{HostPort: f.HostPort, ServerName: f.ServerName, Files: f}
}
