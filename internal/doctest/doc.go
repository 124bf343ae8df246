// Package doctest compiles and runs the samples in README.md and docs/, and checks the links.
//
// A sample is written only in its page. A frame in testdata/ gives it what it takes for granted and
// checks what it did, and has this line where the sample belongs:
//
//	// sample: docs/go.md#appending
//
// Samples under one heading are taken in order. A Go or JavaScript sample without a frame fails the test.
package doctest
