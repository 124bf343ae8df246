package core

// WebAssembly memory never shrinks, so steps stay small there.
const lastStepBytes = 2 << 20
