package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/dev/process"
)

// Kubectl runs the real kubectl as the administrator, in the checkout's root. Its error holds what
// kubectl complained of.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, c.Programs.Kubectl,
		append([]string{"--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + filepath.Join(c.Dir, "kubectl")}, args...)...)
	var complaint bytes.Buffer
	command.Dir, command.Stdin, command.Stderr = c.Programs.Root, strings.NewReader(stdin), &complaint
	output, err := command.Output()
	if err != nil {
		return string(output), fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &complaint)
	}
	return string(output), nil
}

// install does what the manual tells users to.
func (c *Cluster) install(ctx context.Context) error {
	if _, err := c.Kubectl(ctx, "", "apply", "--server-side", "-f", "config/crd", "-f", "config/rbac", "-f", "config/policy"); err != nil {
		return err
	}
	_, err := c.Kubectl(ctx, "", "wait", "--for=condition=Established", "-f", "config/crd")
	return err
}

// ControllerAccount makes a ServiceAccount with the controller's roles and nothing more, and returns
// a way to connect as it.
func (c *Cluster) ControllerAccount(ctx context.Context, namespace string) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "rollcall"}}
	objects := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, account}
	for _, role := range []string{"rollcall-controller", "rollcall-dependencies", "rollcall-copies", "rollcall-cluster-operator"} {
		objects = append(objects, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role + "-" + namespace},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account.Name}},
		})
	}
	for _, object := range objects {
		if err := client.IgnoreAlreadyExists(c.Client.Create(ctx, object)); err != nil {
			return nil, err
		}
	}
	const aMonth = 30 * 24 * 3600
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(aMonth))}}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}

// Controller says how to run the controller.
type Controller struct {
	// Namespace is its own, and names its log.
	Namespace string
	Config    *rest.Config
	Args, Env []string
}

// StartController runs "rollcall controller", tuned for FastTemporal unless Args say otherwise.
func (c *Cluster) StartController(controller Controller) (*process.Process, error) {
	kubeconfig := filepath.Join(c.Dir, controller.Namespace+".kubeconfig")
	if err := WriteKubeconfig(kubeconfig, controller.Config); err != nil {
		return nil, err
	}
	return c.Run(controller.Namespace,
		append([]string{"KUBECONFIG=" + kubeconfig, "POD_NAMESPACE=" + controller.Namespace}, controller.Env...),
		c.Programs.Rollcall, slices.Concat([]string{
			"controller", "--metrics-bind-address=0", "--health-probe-bind-address=0", "--poller-freshness=" + FastPollerFreshness.String(),
		}, controller.Args)...)
}
