// Package installtests installs Ferrylog outside the checkout, as its users do, and runs it there.
//
// The tests with the build tag "install" fetch bundlers and build from nothing, which takes
// minutes: `make test-install` runs them.
package installtests
