package browsertests

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var (
	demoImage       = flag.String("demo-image", "", "save the demo's desktop screenshot in this file, relative to the checkout")
	demoScreenshots = flag.String("demo-screenshots", "", "save a screenshot of the demo at each size in this directory")
)

func TestDemoFitsEveryScreen(t *testing.T) {
	tab, laptop, phone := openDemo(t)
	bulk := demoPanel{t, tab, "bulk"}
	bulk.click("Sync 100,000 events")
	bulk.expectPart(".outcome", "Synced")
	phone.click("Phone offline")
	phone.expect(".state", "Offline")
	phone.rename(demoCargo, "Load the cars")
	laptop.click("Move “" + demoCargo + "” to Done")
	laptop.expectPart(".feed tbody tr:first-child", "laptop")
	phone.click("Phone offline")
	phone.expect(".state", "Needs your choice")
	laptop.click("Laptop offline")
	laptop.expect(".state", "Offline")
	laptop.add("Refuel at the pier")
	laptop.click("Move “" + demoJackets + "” to Doing")
	laptop.expect(demoPending, "Refuel at the pier", demoJackets)
	laptop.expect(".state", "Offline · 2 pending")
	laptop.do(chromedp.MouseClickXY(1, 1))

	for name, width := range map[string]int{"desktop": 1360, "tablet": 1000, "phone": 390, "narrow": 320} {
		for _, scheme := range []string{"light", "dark"} {
			must(t, tab.SetViewport(width, 700))
			_, err := chromedp.Call(tab.Context(), emulation.SetEmulatedMedia,
				emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			must(t, err)
			if needed := eval[int](t, tab, `() => document.documentElement.scrollWidth`); needed > width {
				t.Errorf("on a screen of %d pixels, the page takes %d", width, needed)
			}
			save := func(path string) {
				image, err := tab.Screenshot()
				must(t, err)
				must(t, os.WriteFile(path, image, 0o644))
			}
			if *demoScreenshots != "" {
				save(filepath.Join(*demoScreenshots, name+"-"+scheme+".png"))
			}
			if *demoImage != "" && name == "desktop" && scheme == "light" {
				save(filepath.Join(projectRoot, *demoImage))
			}
		}
	}
}
