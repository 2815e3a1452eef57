package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/state"
)

func logsCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "logs",
		Short: "Print the logs of one version's pods",
		Long: "Print the logs of the target version's pods. If there are several pods, each\n" +
			"line starts with the name of its pod.",
		Example: "  rollcall logs orders --follow\n  rollcall logs orders --version v1-44d7 --tail 20",
	}
	var options corev1.PodLogOptions
	flags := command.Flags()
	version := flags.String("version", "", "the build ID (default: the target version)")
	tail := flags.Int64("tail", -1, "number of lines to print from the end of each log; -1 for all")
	flags.BoolVarP(&options.Follow, "follow", "f", false, "keep printing new log lines")
	flags.BoolVarP(&options.Previous, "previous", "p", false, "print the log from before the last restart")
	flags.StringVarP(&options.Container, "container", "c", "", "the container (default: the pod's default, or its first)")
	return named(kube, command, func(ctx context.Context, c *cluster, name string) error {
		w, err := c.worker(ctx, name)
		if err != nil {
			return err
		}
		build, listed := cmp.Or(*version, w.Target().BuildID, w.Current()), state.ListedVersions(w.Status)
		if _, known := listed[state.BuildID(build)]; !known {
			return fmt.Errorf("%s has no version %q; it has %v", name, build, slices.Sorted(maps.Keys(listed)))
		}
		var pods corev1.PodList
		if err := c.children(ctx, w, &pods); err != nil {
			return err
		}
		w.Pods = pods.Items
		if len(w.PodsOf(build)) == 0 {
			return Failed(fmt.Errorf("version %s has no pods", build))
		}
		if *tail >= 0 {
			options.TailLines = tail
		}
		return c.printLogs(ctx, command.OutOrStdout(), w.PodsOf(build), options)
	})
}

func (c *cluster) printLogs(ctx context.Context, out io.Writer, pods []corev1.Pod, options corev1.PodLogOptions) error {
	const maxFollowed = 50
	if options.Follow && len(pods) > maxFollowed {
		return fmt.Errorf("--follow takes at most %d pods, and there are %d; follow one with kubectl logs",
			maxFollowed, len(pods))
	}
	api, err := coreclient.NewForConfig(c.config)
	if err != nil {
		return err
	}
	var (
		streams sync.WaitGroup
		mu      sync.Mutex
		errs    = make([]error, len(pods))
	)
	_, _, isTerminal := terminalSize(out)
	for i, pod := range pods {
		podOptions, prefix := options, ""
		podOptions.Container = cmp.Or(podOptions.Container,
			pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
		if len(pods) > 1 {
			prefix = "[" + pod.Name + "] "
		}
		streams.Go(func() {
			stream, err := api.Pods(pod.Namespace).GetLogs(pod.Name, &podOptions).Stream(ctx)
			if err != nil {
				errs[i] = fmt.Errorf("pod %s: %w", pod.Name, err)
				return
			}
			defer stream.Close()
			lines := bufio.NewScanner(stream)
			for lines.Buffer(nil, 16<<20); lines.Scan(); {
				line := lines.Text()
				if isTerminal {
					line = view.Safe(strings.ReplaceAll(line, "\t", "    "))
				}
				mu.Lock()
				fmt.Fprintln(out, prefix+line)
				mu.Unlock()
			}
			if ctx.Err() == nil {
				errs[i] = lines.Err()
			}
		})
		if !options.Follow {
			streams.Wait()
		}
	}
	streams.Wait()
	return errors.Join(errs...)
}
