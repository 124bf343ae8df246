// Package importrules has the test of which package may import which.
package importrules
