// Package browser starts the Chromium that the dashboard's tests and its benchmark drive.
package browser

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
)

// Start runs a headless Chromium or Chrome with a new profile in dir. It never downloads one.
func Start(dir string) (browser *rod.Browser, stop func(), err error) {
	program, found := launcher.LookPath()
	if !found {
		return nil, nil, errors.New("there is no Chromium on PATH; install it, such as with: apt install chromium")
	}
	// Chromium's sandbox does not work for root.
	process := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		UserDataDir(filepath.Join(dir, "chromium")).
		Set("hide-scrollbars").Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set(
		"disable-background-networking")
	address, err := process.Launch()
	if err != nil {
		return nil, nil, err
	}
	browser = rod.New().ControlURL(address).NoDefaultDevice()
	return browser, process.Kill, browser.Connect()
}
