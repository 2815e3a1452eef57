package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/dev/process"
)

var dashboardAddress = regexp.MustCompile(`http://\S+\n`)

// StartDashboard runs "rollcall dashboard" as the administrator, unless args name another kubeconfig. It returns the
// address that logs one browser in.
func (c *Cluster) StartDashboard(ctx context.Context, args ...string) (p *process.Process, address string, err error) {
	p, err = c.Run("dashboard-"+rand.Text()[:4], []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.Dir},
		c.Programs.Rollcall, append([]string{"dashboard", "--no-browser", "--port=0"}, args...)...)
	if err != nil {
		return nil, "", err
	}
	err = await(ctx, p, func(context.Context) error {
		printed, err := os.ReadFile(p.Log)
		if address = strings.TrimSpace(string(dashboardAddress.Find(printed))); address == "" {
			return errors.Join(err, errors.New("it has printed no address"))
		}
		return nil
	})
	return p, address, err
}
