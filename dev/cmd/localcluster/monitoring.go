package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// monitoring runs the demo while a real Prometheus scrapes the controller, and then checks that every query of
// the dashboard returns data.
func monitoring(ctx context.Context, s environment) error {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		return fmt.Errorf("install Prometheus first: %w", err)
	}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	config := filepath.Join(s.Dir, "prometheus.yaml")
	const format = "scrape_configs: [{job_name: rollcall, scrape_interval: 2s, static_configs: [{targets: [%q]}]}]"
	if err := os.WriteFile(config, fmt.Appendf(nil, format, s.metrics), 0o600); err != nil {
		return err
	}
	_, err = s.Run("prometheus", nil, program,
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(s.Dir, "prometheus"), "--web.listen-address="+address)
	if err != nil {
		return err
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	file, err := os.ReadFile(filepath.Join(s.Programs.Root, "charts", "rollcall", "monitoring", "dashboard.json"))
	began := time.Now()
	if err := errors.Join(err, json.Unmarshal(file, &dashboard), demo(ctx, s)); err != nil {
		return err
	}
	var errs []error
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			count, err := countSamples(address, strings.ReplaceAll(target.Expr, "$namespace", ".*"), began)
			if fmt.Printf("%4d samples  %s\n", count, panel.Title); err != nil || count == 0 {
				errs = append(errs, errors.Join(fmt.Errorf("%q has no data", panel.Title), err))
			}
		}
	}
	return errors.Join(errs...)
}

func countSamples(address, query string, since time.Time) (count int, err error) {
	response, err := http.PostForm("http://"+address+"/api/v1/query_range", url.Values{
		"query": {query}, "start": {since.Format(time.RFC3339)}, "end": {time.Now().Format(time.RFC3339)}, "step": {"2s"},
	})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var reply struct {
		Data struct {
			Result []struct{ Values [][2]json.RawMessage }
		}
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	for _, series := range reply.Data.Result {
		for _, sample := range series.Values {
			if string(sample[1]) != `"NaN"` {
				count++
			}
		}
	}
	return count, err
}
