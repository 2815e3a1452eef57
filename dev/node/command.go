package node

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// AnnotationRunCommand, set to "true" on a pod, runs the first container's command on this machine.
const AnnotationRunCommand = "localcluster.rollcall.dev/run-command"

// command is the process that runs in place of a pod's first container.
type command struct {
	program   string
	args, env []string
	// probe is the URL of its readiness probe, if it has one.
	probe string
}

// command returns the process for a pod: the sample worker, or the controller with the container's arguments.
// All pods share one network, so each of the controller's ports is mapped to a free port on loopback.
func (p *pod) command(ctx context.Context) (command, error) {
	container := p.Spec.Containers[0]
	if p.Annotations[AnnotationRunCommand] == "true" && len(container.Command) > 0 {
		return command{program: container.Command[0], args: container.Command[1:]}, nil
	}
	if !strings.HasPrefix(filepath.Base(container.Image), "rollcall:") || len(container.Args) == 0 {
		return command{program: p.Worker}, nil
	}
	kubeconfig := filepath.Join(p.Dir, string(p.UID)+".kubeconfig")
	c := command{program: p.Controller, args: slices.Clone(container.Args), env: []string{"KUBECONFIG=" + kubeconfig}}
	for _, port := range container.Ports {
		free, err := p.FreePort()
		if err != nil {
			return c, err
		}
		number := strconv.Itoa(int(port.ContainerPort))
		for i, arg := range c.args {
			if flag, ok := strings.CutSuffix(arg, "=:"+number); ok {
				c.args[i] = flag + "=127.0.0.1:" + free
			}
		}
		probe, names := container.ReadinessProbe, []string{port.Name, number}
		if probe != nil && probe.HTTPGet != nil && slices.Contains(names, probe.HTTPGet.Port.String()) {
			c.probe = fmt.Sprintf("http://127.0.0.1:%s%s", free, probe.HTTPGet.Path)
		}
	}
	return c, p.WriteKubeconfig(ctx, kubeconfig, p.Namespace, p.Spec.ServiceAccountName)
}

func (c command) ready(ctx context.Context) bool {
	if c.probe == "" {
		return true
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.probe, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
