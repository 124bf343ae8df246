// Package browsertests holds the tests that run in a real headless Chromium.
package browsertests
