package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// named makes a command that is about one object, given as NAME, wd/NAME or wd NAME.
func named(kube kubeFlags, command *cobra.Command, run func(ctx context.Context, c *cluster, name string) error) *cobra.Command {
	command.Use += " NAME"
	command.RunE = func(command *cobra.Command, args []string) error {
		words := strings.Split(strings.Join(args, "/"), "/")
		if kind, _, _ := strings.Cut(strings.ToLower(words[0]), "."); len(words) == 2 && slices.Contains([]string{"wd", "wdeployment", "workerdeployment", "workerdeployments"}, kind) {
			words = words[1:]
		}
		if len(words) != 1 || words[0] == "" {
			return fmt.Errorf(`name one WorkerDeployment, as in "%s orders"; for its namespace, use -n`, command.CommandPath())
		}
		c, err := connect(kube)
		if err != nil {
			return err
		}
		return run(command.Context(), c, words[0])
	}
	command.ValidArgsFunction = func(command *cobra.Command, args []string, begun string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
		defer cancel()
		if c, err := connect(kube); err == nil && len(args) == 0 {
			for _, key := range c.names(ctx, c.namespace) {
				if name := begun[:strings.Index(begun, "/")+1] + key.Name; strings.HasPrefix(name, begun) {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

// names are none if they may not be listed.
func (c *cluster) names(ctx context.Context, namespace string) (keys []client.ObjectKey) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(listOf(workerKind).GroupVersionKind())
	_ = c.List(ctx, list, client.InNamespace(namespace)) // They only serve as hints.
	for i := range list.Items {
		keys = append(keys, client.ObjectKeyFromObject(&list.Items[i]))
	}
	return keys
}

func (c *cluster) suggest(ctx context.Context, name string) string {
	var neighbours []string
	for _, key := range c.names(ctx, c.namespace) {
		neighbours = append(neighbours, key.Name)
	}
	if hint := didYouMean(name, neighbours); hint != "" {
		return hint
	}
	for _, key := range c.names(ctx, metav1.NamespaceAll) {
		if key.Name == name {
			return fmt.Sprintf("; there is one in another, so try -n %s", key.Namespace)
		}
	}
	return ""
}

// didYouMean is a clause to append, or nothing. Cobra knows how to find a near word among commands.
func didYouMean(typed string, known []string) string {
	words := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, word := range known {
		words.AddCommand(&cobra.Command{Use: word, Run: func(*cobra.Command, []string) {}})
	}
	if near := words.SuggestionsFor(typed); len(near) > 0 {
		return fmt.Sprintf("; did you mean %q?", near[0])
	}
	return ""
}
