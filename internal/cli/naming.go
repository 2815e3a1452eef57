package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// named sets up a command that takes one WorkerDeployment, given as NAME, wd/NAME or wd NAME.
func named(
	kube kubeFlags, command *cobra.Command, run func(ctx context.Context, c *cluster, name string) error,
) *cobra.Command {
	command.Use += " NAME"
	command.RunE = func(command *cobra.Command, args []string) error {
		words := strings.Split(strings.Join(args, "/"), "/")
		kind, _, _ := strings.Cut(strings.ToLower(words[0]), ".")
		aliases := []string{"wd", "wdeployment", "workerdeployment", "workerdeployments"}
		if len(words) == 2 && slices.Contains(aliases, kind) {
			words = words[1:]
		}
		if len(words) != 1 || words[0] == "" {
			return fmt.Errorf(`name one WorkerDeployment, as in "%s orders"; for its namespace, use -n`, command.CommandPath())
		}
		if timeout, _ := command.Flags().GetDuration("timeout"); timeout < 0 { // It is zero for a command without that flag.
			return errors.New("--timeout must not be negative")
		}
		c, err := connect(kube)
		if err != nil {
			return err
		}
		return run(command.Context(), c, words[0])
	}
	command.ValidArgsFunction = func(
		command *cobra.Command, args []string, toComplete string,
	) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
		defer cancel()
		if c, err := connect(kube); err == nil && len(args) == 0 {
			for _, key := range c.names(ctx, c.namespace) {
				if name := toComplete[:strings.Index(toComplete, "/")+1] + key.Name; strings.HasPrefix(name, toComplete) {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

// names lists the WorkerDeployments in a namespace. It returns none if the list fails.
func (c *cluster) names(ctx context.Context, namespace string) (keys []client.ObjectKey) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(listOf(workerKind).GroupVersionKind())
	_ = c.List(ctx, list, client.InNamespace(namespace)) // The names are used only for hints and completion.
	for i := range list.Items {
		keys = append(keys, client.ObjectKeyFromObject(&list.Items[i]))
	}
	return keys
}

func (c *cluster) suggest(ctx context.Context, name string) string {
	var known []string
	for _, key := range c.names(ctx, c.namespace) {
		known = append(known, key.Name)
	}
	if hint := didYouMean(name, known); hint != "" {
		return hint
	}
	for _, key := range c.names(ctx, metav1.NamespaceAll) {
		if key.Name == name {
			return fmt.Sprintf("; it exists in another namespace, so try -n %s", key.Namespace)
		}
	}
	return ""
}

// didYouMean returns a suggestion to append to an error, or "". It builds a dummy command tree to reuse Cobra's
// search for similar names.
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
