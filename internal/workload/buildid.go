package workload

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"regexp"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// BuildID identifies a version. A computed build ID is always a valid label value.
type BuildID string

// ComputeBuildID returns the default build ID for these groups: the image's tag and a short hash. The groups
// must be sorted by name.
func ComputeBuildID(groups []Group) BuildID {
	if groups[0].Name != "" {
		return AlternateBuildID(groups)
	}
	template := &groups[0].Spec.Template
	hash := fnv.New32a()
	hash.Write(asJSON(template))
	return joinBuildID(truncate(imageLabel(template), 58), rand.SafeEncodeString(fmt.Sprintf("%04d", hash.Sum32()%10000)))
}

// AlternateBuildID returns the build ID to use when another template already has the default one. The default
// hash has only four digits, so a collision is more likely than not among 120 templates with the same tag. Named
// groups always get this longer form.
func AlternateBuildID(groups []Group) BuildID {
	template := &groups[0].Spec.Template
	hash := TemplateHash(template)
	if groups[0].Name != "" {
		var members []string
		for _, group := range groups { // A group name is a DNS label, so it needs no JSON escaping.
			members = append(members, fmt.Sprintf(`{"name":%q,"template":%s}`, group.Name, asJSON(&group.Spec.Template)))
		}
		hash = digest("[" + strings.Join(members, ",") + "]")
	}
	return joinBuildID(truncate(imageLabel(template), 52), truncate(hash, 10))
}

// TemplateHash returns the hash of a pod template as the user wrote it.
func TemplateHash(template *corev1.PodTemplateSpec) string { return digest(string(asJSON(template))) }

// Image returns the image of a template's first container.
func Image(template *corev1.PodTemplateSpec) string {
	if len(template.Spec.Containers) == 0 {
		return ""
	}
	return template.Spec.Containers[0].Image
}

func imageLabel(template *corev1.PodTemplateSpec) string {
	ref, err := reference.Parse(Image(template))
	if err != nil {
		return ""
	}
	switch ref := ref.(type) {
	case reference.Tagged:
		return ref.Tag()
	case reference.Digested:
		return ref.Digest().Encoded()
	case reference.Named:
		return reference.Path(ref)
	}
	return ""
}

var invalidBuildIDChars = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

func joinBuildID(prefix, suffix string) BuildID {
	return BuildID(strings.Trim(invalidBuildIDChars.ReplaceAllString(prefix+"-"+suffix, "-"), "-._"))
}

func asJSON(template *corev1.PodTemplateSpec) []byte {
	data, err := json.Marshal(template)
	if err != nil {
		panic(fmt.Sprintf("a pod template that was decoded from JSON does not encode: %v", err))
	}
	return data
}
