//go:build browser

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/rollcall/rollcall/dev/process"
	"github.com/rollcall/rollcall/test/browser"
)

// tab is a browser's tab with a dashboard.
type tab struct {
	*world
	page      *rod.Page
	dashboard *process.Process
	// origin is the dashboard's address, without a token.
	origin string
}

// openDashboard starts a dashboard and a browser, and logs in. Any error of a script, and any breach of the content
// security policy, fails the test.
func (w *world) openDashboard(args ...string) *tab {
	dashboard, address, err := w.cluster.StartDashboard(w.ctx, args...)
	w.check(err)
	chromium, stop, err := browser.Start(must(os.MkdirTemp(w.cluster.Dir, "browser"))(w))
	w.check(err)
	origin, _, _ := strings.Cut(address, "/?")
	b := &tab{w, must(chromium.Page(proto.TargetCreateTarget{}))(w), dashboard, origin}
	w.Cleanup(func() {
		if w.Failed() {
			w.Log(b.text("body"))
		}
		stop()
		dashboard.Stop(0)
	})
	go b.page.EachEvent(func(e *proto.RuntimeExceptionThrown) {
		w.Errorf("a script has failed: %+v", e.ExceptionDetails.Exception)
	}, func(e *proto.LogEntryAdded) {
		if e.Entry.Source == proto.LogLogEntrySourceSecurity {
			w.Errorf("the browser has blocked something: %s", e.Entry.Text)
		}
	})()
	b.resize(1200, "light")
	w.check(b.page.Navigate(address))
	b.awaitText("#connection", "Live")
	return b
}

func (b *tab) resize(width int, scheme string) {
	b.check(b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 700, DeviceScaleFactor: 1}))
	b.check(proto.EmulationSetEmulatedMedia{
		Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}.Call(b.page))
}

// run returns the value of a JavaScript expression, as text.
func (b *tab) run(expression string) string {
	b.Helper()
	return must(b.page.Eval("async () => String(await (" + expression + "))"))(b).Value.Str()
}

// text is empty while a page is loading.
func (b *tab) text(selector string) string {
	result, err := b.page.Eval("selector => document.querySelector(selector)?.innerText ?? ''", selector)
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(result.Value.Str()), " ")
}

func (b *tab) awaitText(selector string, parts ...string) {
	b.Helper()
	b.eventually(fmt.Sprintf("%s to show %q", selector, parts), func() bool {
		text := b.text(selector)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

func (b *tab) visit(path string) {
	b.Helper()
	b.check(b.page.Navigate(b.origin + path))
	b.awaitText("#connection", "Live")
}

// press uses only the keyboard: it tabs to the element with a text, and presses Enter.
func (b *tab) press(label string) {
	b.Helper()
	b.eventually("the focus to reach "+label, func() bool {
		b.check(b.page.Keyboard.Type(input.Tab))
		return strings.HasPrefix(b.text(":focus"), label)
	})
	b.check(b.page.Keyboard.Type(input.Enter))
}

// confirm presses the dialog's button, waits for the answer, and closes the dialog.
func (b *tab) confirm(label string, answer ...string) {
	b.Helper()
	b.press(label)
	b.awaitText("#dialog-answer", answer...)
	b.check(b.page.Keyboard.Type(input.Escape))
}

// inspect checks the page with axe-core and takes a screenshot: in both themes, and at the width of a phone.
func (b *tab) inspect(name string) {
	b.Helper()
	root := local.Programs.Root
	axe := must(os.ReadFile(filepath.Join(root, "test/browser/node_modules/axe-core/axe.min.js")))(b)
	must(proto.RuntimeEvaluate{Expression: string(axe)}.Call(b.page))(b)
	b.check(os.MkdirAll(filepath.Join(root, "bin/screenshots"), 0o755))
	for _, look := range []struct {
		suffix, scheme string
		width          int
	}{{"-phone", "light", 360}, {"-dark", "dark", 1200}, {"", "light", 1200}} {
		b.resize(look.width, look.scheme)
		equal(b, "violations in "+name+look.suffix, b.run(`axe.run({preload: false}).then(found => found.violations
			.filter(v => ['serious', 'critical'].includes(v.impact))
			.flatMap(v => v.nodes.map(node => v.id + ' ' + node.html + node.failureSummary)))`), "")
		equal(b, name+look.suffix+" is too wide", b.run("document.documentElement.scrollWidth > innerWidth"), "false")
		picture := must(b.page.Screenshot(true, nil))(b)
		b.check(os.WriteFile(filepath.Join(root, "bin/screenshots", name+look.suffix+".png"), picture, 0o644))
	}
}
