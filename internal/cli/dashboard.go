package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/dashboard"
)

func dashboardCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "dashboard", Args: cobra.NoArgs,
		Short: "See the fleet, and steer a rollout, in a browser",
		Long: `Serve a web page on this machine, and open it in the browser.
It has your own rights, and runs until you interrupt it.`,
		Example: "  rollcall dashboard\n  rollcall dashboard --read-only --temporal-ui=https://cloud.temporal.io",
	}
	var options dashboard.Options
	flags := command.Flags()
	port := flags.Uint16("port", 8470, "the port on 127.0.0.1; 0 for any free one")
	noBrowser := flags.Bool("no-browser", false, "only print the address")
	flags.BoolVar(&options.ReadOnly, "read-only", false, "offer no actions, and refuse them")
	flags.StringVar(&options.TemporalUI, "temporal-ui", "", "the address of Temporal's web UI, for links to workflows")
	command.RunE = func(command *cobra.Command, _ []string) error {
		options.TemporalUI = strings.TrimRight(options.TemporalUI, "/")
		if ui, err := url.Parse(options.TemporalUI); options.TemporalUI != "" &&
			(err != nil || ui.Scheme != "http" && ui.Scheme != "https" || ui.Host == "" || ui.RawQuery != "") {
			return errors.New("--temporal-ui must be an address such as https://temporal.example.com")
		}
		c, err := connect(kube)
		if err != nil {
			return err
		}
		kubeconfig, _ := kube.ToRawKubeConfigLoader().RawConfig() // connect has read it.
		options.Context = cmp.Or(*kube.Context, kubeconfig.CurrentContext, c.config.Host)
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(*port))))
		if err != nil {
			return fmt.Errorf("%w; choose another port with --port", err)
		}
		first := true
		guard := dashboard.NewGuard(listener.Addr().(*net.TCPAddr).Port, func(address string) {
			if !first {
				fmt.Fprintln(command.OutOrStdout(), "For another browser:", address)
				return
			}
			fmt.Fprintln(command.OutOrStdout(), "The dashboard is at", address)
			if first = false; !*noBrowser {
				go func() { _ = browser.OpenURL(address) }() // Without a browser, the printed address is enough.
			}
		})
		ctx := command.Context()
		server := &http.Server{
			Handler:           guard.Wrap(dashboard.NewHandler(dashboardCluster{watchFleet(ctx, c)}, options)),
			ReadHeaderTimeout: 10 * time.Second,
		}
		context.AfterFunc(ctx, func() { server.Close() })
		if err := server.Serve(listener); ctx.Err() == nil {
			return Failed(err)
		}
		return nil
	}
	return command
}
