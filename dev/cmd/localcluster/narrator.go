package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// narrator prints the demo's events as they happen, each once.
type narrator struct {
	client client.Client
	began  time.Time
	told   map[string]bool
}

func newNarrator(c client.Client) *narrator {
	return &narrator{client: c, began: time.Now(), told: map[string]bool{}}
}

func (n *narrator) chapter(title string) { fmt.Printf("\n%s\n", title) }

func (n *narrator) say(subject, text string) {
	fmt.Printf("  %3.0fs  %-20s %s\n", time.Since(n.began).Seconds(), subject, text)
}

func (n *narrator) quote(command, output string) {
	fmt.Printf("\n  $ %s\n  %s\n\n", command, strings.ReplaceAll(strings.Trim(output, "\n"), "\n", "\n  "))
}

// catchUp relies on events being listed by name, which ends in the time of each.
func (n *narrator) catchUp(ctx context.Context) error {
	var events corev1.EventList
	if err := n.client.List(ctx, &events, client.InNamespace("default"), client.MatchingFields{"involvedObject.kind": "WorkerDeployment"}); err != nil {
		return err
	}
	for _, event := range events.Items {
		if !n.told[event.Name] {
			n.told[event.Name] = true
			n.say(event.Reason, event.Message)
		}
	}
	return nil
}
