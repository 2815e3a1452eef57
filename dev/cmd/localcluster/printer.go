package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// printer prints the demo's steps, and each Kubernetes event once.
type printer struct {
	client  client.Client
	began   time.Time
	printed map[string]bool
}

func newPrinter(c client.Client) *printer {
	return &printer{client: c, began: time.Now(), printed: map[string]bool{}}
}

func (p *printer) step(title string) { fmt.Printf("\n%s\n", title) }

func (p *printer) line(subject, text string) {
	fmt.Printf("  %3.0fs  %-20s %s\n", time.Since(p.began).Seconds(), subject, text)
}

func (p *printer) commandOutput(command, output string) {
	fmt.Printf("\n  $ %s\n  %s\n\n", command, strings.ReplaceAll(strings.Trim(output, "\n"), "\n", "\n  "))
}

// printNewEvents prints the events that it has not printed yet. They come in time order, because the API server
// lists events by name and each name ends in a timestamp.
func (p *printer) printNewEvents(ctx context.Context) error {
	var events corev1.EventList
	ofWorkers := client.MatchingFields{"involvedObject.kind": "WorkerDeployment"}
	if err := p.client.List(ctx, &events, client.InNamespace("default"), ofWorkers); err != nil {
		return err
	}
	for _, event := range events.Items {
		if !p.printed[event.Name] {
			p.printed[event.Name] = true
			p.line(event.Reason, event.Message)
		}
	}
	return nil
}
