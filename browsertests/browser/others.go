package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

// Launcher makes the command that shows a page in a browser other than Chromium, until ctx ends and
// kills it. The browser keeps its data in profile, and sends whatever is not for loopback to proxy.
type Launcher func(ctx context.Context, profile string, proxy *net.TCPAddr, url string) (*exec.Cmd, error)

// firefoxPreferences stop the traffic that Firefox makes by itself.
var firefoxPreferences = map[string]any{
	"app.normandy.enabled":                             false,
	"app.update.disabledForTesting":                    true,
	"browser.aboutwelcome.enabled":                     false,
	"browser.newtabpage.enabled":                       false,
	"browser.region.network.url":                       "",
	"browser.safebrowsing.downloads.enabled":           false,
	"browser.safebrowsing.malware.enabled":             false,
	"browser.safebrowsing.phishing.enabled":            false,
	"browser.safebrowsing.update.enabled":              false,
	"browser.search.update":                            false,
	"browser.sessionstore.resume_from_crash":           false,
	"browser.shell.checkDefaultBrowser":                false,
	"browser.startup.homepage_override.mstone":         "ignore",
	"browser.topsites.contile.enabled":                 false,
	"datareporting.healthreport.uploadEnabled":         false,
	"datareporting.policy.dataSubmissionEnabled":       false,
	"datareporting.usage.uploadEnabled":                false,
	"dom.push.connection.enabled":                      false,
	"extensions.getAddons.cache.enabled":               false,
	"extensions.systemAddon.update.enabled":            false,
	"extensions.update.enabled":                        false,
	"media.gmp-manager.updateEnabled":                  false,
	"network.captive-portal-service.enabled":           false,
	"network.connectivity-service.enabled":             false,
	"network.dns.disablePrefetch":                      true,
	"network.proxy.allow_bypass":                       false,
	"network.proxy.failover_direct":                    false,
	"network.proxy.type":                               1,
	"network.trr.mode":                                 5,
	"services.settings.server":                         "data:,#remote-settings-dummy/v1",
	"toolkit.startup.max_resumed_crashes":              -1,
	"browser.newtabpage.activity-stream.showSponsored": false,
}

// Firefox is a Launcher for the program named by FERRYLOG_FIREFOX, or else a Firefox on PATH.
func Firefox(ctx context.Context, profile string, proxy *net.TCPAddr, url string) (*exec.Cmd, error) {
	var preferences []byte
	set := func(name string, value any) {
		literal, _ := json.Marshal(value) // a string, a number or a bool
		preferences = fmt.Appendf(preferences, "user_pref(%q, %s);\n", name, literal)
	}
	for name, value := range firefoxPreferences {
		set(name, value)
	}
	for _, scheme := range []string{"http", "ssl"} {
		set("network.proxy."+scheme, proxy.IP.String())
		set("network.proxy."+scheme+"_port", proxy.Port)
	}
	if err := os.WriteFile(filepath.Join(profile, "user.js"), preferences, 0o600); err != nil {
		return nil, err
	}
	esr, _ := exec.LookPath("firefox-esr")
	cmd := atHome(ctx, profile, cmp.Or(os.Getenv("FERRYLOG_FIREFOX"), esr, "firefox"), "--headless", "--no-remote", "--profile", profile, url)
	// Only with the first does Firefox heed services.settings.server.
	cmd.Env = append(cmd.Env, "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1", "MOZ_CRASHREPORTER_DISABLE=1")
	return cmd, nil
}

// WebKit is a Launcher for WebKitGTK's MiniBrowser, which needs a display. It goes without WebDriver,
// whose sessions keep IndexedDB in memory.
func WebKit(ctx context.Context, profile string, proxy *net.TCPAddr, url string) (*exec.Cmd, error) {
	const pattern = "/usr/lib/*/webkit2gtk-4.*/MiniBrowser"
	programs, _ := filepath.Glob(pattern)
	if len(programs) == 0 {
		return nil, fmt.Errorf("there is no %s: run `make test-webkit`", pattern)
	}
	return atHome(ctx, profile, programs[0], "--proxy=http://"+proxy.String(), "--ignore-host=127.0.0.1", url), nil
}

// atHome makes a command that writes nothing outside home.
func atHome(ctx context.Context, home, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "HOME="+home, "XDG_DATA_HOME="+home, "XDG_CACHE_HOME="+home, "XDG_CONFIG_HOME="+home)
	ownProcessGroup(cmd)
	return cmd
}
