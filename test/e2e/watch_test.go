package e2e

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestListAndGetRedrawUntilTheyAreInterrupted(t *testing.T) {
	w := newWorld(t, alone)
	f, _ := w.running()
	for _, words := range [][]string{{"list"}, {"get", "orders"}} {
		ctx, cancel := context.WithTimeout(w.ctx, *waitTimeout)
		defer cancel()
		command := exec.CommandContext(ctx, local.Programs.Rollcall,
			append(words, "--watch", "--namespace="+w.namespace, strings.TrimSpace(w.kubeconfig(local.Config)))...)
		lines := bufio.NewScanner(must(command.StdoutPipe())(t))
		w.check(command.Start())
		shows := func(text string) bool {
			for lines.Scan() && !strings.Contains(lines.Text(), text) {
			}
			return strings.Contains(lines.Text(), text)
		}
		equal(t, words[0]+" shows the object", shows("orders"), true)
		equal(t, words[0]+" shows the next release", shows(f.release(image("after-"+words[0]))), true)
		w.check(command.Process.Signal(os.Interrupt))
		w.check(command.Wait())
	}
}
