//go:build interop

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/test/intercept"
)

// The agent gets the template and the interval that the injector would take from the annotations in the manual.
func TestInteropVaultAgentRotatesTheControllersKey(t *testing.T) {
	program := peers(t).Vault
	w := newWorld(t)
	page := string(must(os.ReadFile(filepath.Join(local.Programs.Root, "docs/credentials.md")))(t))
	annotation := func(name string) string {
		return regexp.MustCompile(`vault.hashicorp.com/` + name + `: '?(.*?)'?\n`).FindStringSubmatch(page)[1]
	}
	server, files := w.newAPIKeyServer(), w.newCredentialFiles()
	address := "127.0.0.1:" + must(cluster.FreePort())(t)
	env := []string{"VAULT_ADDR=http://" + address, "VAULT_TOKEN=root", "HOME=" + files.dir}
	run := func(args ...string) {
		started := must(w.cluster.Run("vault-"+args[0], env, program, args...))(t)
		t.Cleanup(func() { started.Stop(0) })
	}
	store := func(key string) {
		w.eventually("Vault to store the key", func() bool {
			command := exec.CommandContext(w.ctx, program, "kv", "put", "secret/temporal", "key="+key)
			command.Env = env
			return command.Run() == nil
		})
	}
	run("server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", "-dev-listen-address="+address)
	store(w.newKey(server))
	files.put("ca.crt", server.root.certificate)
	files.put("token", "root")
	files.put("agent.hcl", fmt.Sprintf(`
		auto_auth { method "token_file" { config { token_file_path = %q } } }
		template_config { static_secret_render_interval = %q }
		template { destination = %q, contents = %q }`, files.path("token"),
		annotation("template-static-secret-render-interval"), files.path("key"), annotation("agent-inject-template-key")))
	run("agent", "-config="+files.path("agent.hcl"))

	w.giveCredential(server.Address, fmt.Sprintf("apiKeyFile: %s, caFile: %s", files.path("key"), files.path("ca.crt")))
	w.setConnection("temporal", w.withControllerCredential(server.Address))
	f := w.apply("orders")
	f.await(ready)

	var lastKey atomic.Value
	server.Use(func(call intercept.Call, forward intercept.Forward) (proto.Message, error) {
		lastKey.Store(call.Header.Get("authorization")[0])
		return forward()
	})
	second, since := w.newKey(server), f.statusCount()
	store(second)
	took := w.eventually("the new key", func() bool { return lastKey.Load() == "Bearer "+second })
	t.Logf("the new key was used after %s", took)
	f.always(since, ready)
}
