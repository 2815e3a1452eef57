// Command bench measures the controller, each time on a cluster of its own. docs/performance.md gives the
// methods. It exits with 1 if a figure misses its target.
//
//	bench [reaction] [telling] [ramps] [fleet] [neighbours] [hostile] [outage] [scale]    all by default
//	bench [-length=20m] soak
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollcall/rollcall/dev/cluster"
)

var soakLength = flag.Duration("length", 20*time.Minute, "how long the soak lasts")

var measures = map[string]func(*bench){
	"reaction": reaction, "telling": telling, "ramps": ramps, "fleet": fleet, "neighbours": neighbours, "hostile": hostile,
	"outage": outage, "scale": scale, "soak": soak,
}

// bench collects the figures. Whatever goes wrong on the way to one ends the run, by a panic.
type bench struct {
	ctx      context.Context
	programs cluster.Programs
	table    *tabwriter.Writer
	missed   bool
}

func main() {
	flag.Parse()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"reaction", "telling", "ramps", "fleet", "neighbours", "hostile", "outage", "scale"}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	b := &bench{ctx: ctx, programs: must(cluster.FindPrograms(ctx, os.Stderr)), table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	fmt.Fprintln(b.table, "MEASURE\tINCUMBENT\tROLLCALL\tTARGET\t")
	for _, name := range names {
		if measures[name] == nil {
			panic(fmt.Sprintf("there is no measure %q; there are %v", name, slices.Sorted(maps.Keys(measures))))
		}
		measures[name](b)
	}
	stop()
	if check(b.table.Flush()); b.missed {
		os.Exit(1)
	}
}

// figure adds a row with a target. The incumbent's figure is that of its commit 9cd89c0.
func (b *bench) figure(measure, incumbent string, got, limit float64, unit string) {
	verdict := "met"
	if got > limit {
		verdict, b.missed = "MISSED", true
	}
	b.row(measure, incumbent, fmt.Sprintf("%.4g %s", got, unit), fmt.Sprintf("at most %.4g", limit), verdict)
}

// aside adds one without.
func (b *bench) aside(measure string, got float64, unit string) {
	b.row(measure, "", fmt.Sprintf("%.4g %s", got, unit), "", "")
}

func (b *bench) row(cells ...string) {
	fmt.Fprintln(b.table, strings.Join(cells, "\t"))
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), cells[0]+":", cells[2], cells[4])
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// until returns how long it took for something to be so.
func (b *bench) until(what string, interval time.Duration, holds func() bool) time.Duration {
	began := time.Now()
	if err := wait.PollUntilContextTimeout(b.ctx, interval, 15*time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		panic(fmt.Sprintf("waiting for %s: %v", what, err))
	}
	return time.Since(began)
}

// pass lets a time go by that is part of a method.
func (b *bench) pass(length time.Duration) {
	select {
	case <-b.ctx.Done():
		panic(b.ctx.Err())
	case <-time.After(length):
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds()
}

// each does something for 0 to n-1, a few at a time.
func each(n int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	check(group.Wait())
}
