//go:build !js

package core

const lastStepBytes = 16 << 20
