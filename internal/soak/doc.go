// Package soak holds the long run of many replicas against a server that restarts. It is a package
// of its own because it counts the goroutines and the memory of its whole process.
package soak
