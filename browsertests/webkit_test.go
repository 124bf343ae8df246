//go:build webkit

package browsertests

import (
	"testing"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

func TestWebKit(t *testing.T) { testOtherBrowser(t, browser.WebKit) }
