package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// source is a ConfigMap or a Secret that a pod refers to.
type source struct {
	secret   bool
	name     string
	optional *bool
}

func (p *pod) read(ctx context.Context, s source) (data map[string]string, err error) {
	if s.secret {
		var secret *corev1.Secret
		secret, err = p.api.CoreV1().Secrets(p.Namespace).Get(ctx, s.name, metav1.GetOptions{})
		data = map[string]string{}
		for key, value := range secret.Data {
			data[key] = string(value)
		}
	} else {
		var configMap *corev1.ConfigMap
		configMap, err = p.api.CoreV1().ConfigMaps(p.Namespace).Get(ctx, s.name, metav1.GetOptions{})
		data = configMap.Data
	}
	if apierrors.IsNotFound(err) && ptr.Deref(s.optional, false) {
		return nil, nil
	}
	return data, err
}

// mount writes the first container's ConfigMap, Secret and projected volumes to disk, and returns the directory
// that stands for each mount path.
func (p *pod) mount(ctx context.Context) (map[string]string, error) {
	dirs := map[string]string{}
	for _, volume := range p.Spec.Volumes {
		files, err := p.filesOf(ctx, volume)
		if err != nil {
			return nil, err
		} else if files == nil {
			continue
		}
		dirs[volume.Name] = filepath.Join(p.Dir, string(p.UID), volume.Name)
		if err := os.MkdirAll(dirs[volume.Name], 0o700); err != nil {
			return nil, err
		}
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dirs[volume.Name], name), []byte(content), 0o600); err != nil {
				return nil, err
			}
		}
	}
	mounts := map[string]string{}
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		if dir, ok := dirs[mount.Name]; ok {
			mounts[mount.MountPath] = dir
		}
	}
	return mounts, nil
}

// filesOf returns nil for a kind of volume that the node does not support. It never renews a token.
func (p *pod) filesOf(ctx context.Context, volume corev1.Volume) (files map[string]string, err error) {
	var sources []source
	switch files = map[string]string{}; {
	case volume.Secret != nil:
		sources = []source{{true, volume.Secret.SecretName, volume.Secret.Optional}}
	case volume.ConfigMap != nil:
		sources = []source{{false, volume.ConfigMap.Name, volume.ConfigMap.Optional}}
	case volume.Projected == nil:
		return nil, nil
	}
	for _, from := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		switch token := from.ServiceAccountToken; {
		case from.Secret != nil:
			sources = append(sources, source{true, from.Secret.Name, from.Secret.Optional})
		case from.ConfigMap != nil:
			sources = append(sources, source{false, from.ConfigMap.Name, from.ConfigMap.Optional})
		case token != nil:
			issued, err := p.api.CoreV1().ServiceAccounts(p.Namespace).CreateToken(ctx,
				cmp.Or(p.Spec.ServiceAccountName, "default"), &authenticationv1.TokenRequest{
					Spec: authenticationv1.TokenRequestSpec{
						Audiences: []string{token.Audience}, ExpirationSeconds: token.ExpirationSeconds,
					},
				}, metav1.CreateOptions{})
			if err != nil {
				return nil, err
			}
			files[token.Path] = issued.Status.Token
		}
	}
	for _, s := range sources {
		data, err := p.read(ctx, s)
		if err != nil {
			return nil, err
		}
		maps.Copy(files, data)
	}
	return files, nil
}

// environment returns the first container's variables. The process has no mount namespace, so a value that is a
// path under a volume mount is rewritten to the real location of the files.
func (p *pod) environment(ctx context.Context, mounts map[string]string) ([]string, error) {
	container := p.Spec.Containers[0]
	env := []string{"HOSTNAME=" + p.Name, "HOME=" + p.Dir, "GOMAXPROCS=1"}
	for _, from := range container.EnvFrom {
		var s source
		if from.SecretRef != nil {
			s = source{true, from.SecretRef.Name, from.SecretRef.Optional}
		} else {
			s = source{false, from.ConfigMapRef.Name, from.ConfigMapRef.Optional}
		}
		data, err := p.read(ctx, s)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env = append(env, from.Prefix+key+"="+value)
		}
	}
	for _, variable := range container.Env {
		value, err := p.valueOf(ctx, variable)
		if err != nil {
			return nil, err
		}
		if variable.ValueFrom == nil {
			value = expand(value, env)
		}
		for path, dir := range mounts {
			if rest, ok := strings.CutPrefix(value, path+"/"); ok {
				value = filepath.Join(dir, rest)
			}
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

// expand replaces each $(NAME) of an earlier variable.
func expand(text string, env []string) string {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		text = strings.ReplaceAll(text, "$("+name+")", value)
	}
	return text
}

func (p *pod) valueOf(ctx context.Context, variable corev1.EnvVar) (string, error) {
	var (
		s   source
		key string
	)
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, nil
	case from.SecretKeyRef != nil:
		s, key = source{true, from.SecretKeyRef.Name, from.SecretKeyRef.Optional}, from.SecretKeyRef.Key
	case from.ConfigMapKeyRef != nil:
		s, key = source{false, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional}, from.ConfigMapKeyRef.Key
	case from.FieldRef != nil:
		fields := map[string]string{"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": string(p.UID)}
		return fields[from.FieldRef.FieldPath], nil
	default:
		return "", nil
	}
	data, err := p.read(ctx, s)
	value, found := data[key]
	if err == nil && !found && !ptr.Deref(s.optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s/%s", key, p.Namespace, s.name)
	}
	return value, err
}
