// Package vectors embeds the chunk vectors, for tests that run where there is no file system.
package vectors

import "embed"

// Files holds index.json and the chunks that it names.
//
//go:embed index.json *.nxch
var Files embed.FS
