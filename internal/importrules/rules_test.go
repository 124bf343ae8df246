package importrules

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The project's own packages are written with this in place of the module's path.
const own = "@"

var (
	inputOutput = []string{"os", "net", "syscall", "io/fs", "io/ioutil", "path/filepath", "log", "database"}
	browserCode = []string{"@idbstore", "@jsbridge", "syscall/js", "github.com/hack-pad"}
	postgreSQL  = []string{"@pgstore", "github.com/jackc"}
	pebble      = []string{"@pebblestore", "github.com/cockroachdb"}
	testCode    = []string{"testing", "@browsertests", "@core/storetest", "@internal/pgtest", "@internal/lz/lztest", "github.com/chromedp"}
	anyBackend  = slices.Concat(browserCode, postgreSQL, pebble)
)

type rule struct {
	// uses are all of the project's packages that it may import.
	uses string
	// neverImports is about its own imports, and neverLinks also about theirs. A name covers those below it.
	neverImports, neverLinks []string
	browser                  bool
}

var rules = map[string]rule{
	"@chunk":       {neverImports: inputOutput},
	"@core":        {uses: "@chunk", neverImports: inputOutput, neverLinks: anyBackend},
	"@core/packed": {uses: "@chunk @core @internal/lz", neverImports: inputOutput, neverLinks: anyBackend},
	"@memstore":    {uses: "@core @core/packed", neverImports: inputOutput, neverLinks: anyBackend},
	"@pebblestore": {uses: "@core @core/packed", neverLinks: slices.Concat(browserCode, postgreSQL)},
	"@pgstore":     {uses: "@chunk @core", neverLinks: slices.Concat(browserCode, pebble)},
	"@replica":     {uses: "@chunk @core @internal/wire", neverImports: inputOutput, neverLinks: anyBackend},
	"@app":         {uses: "@core @replica @internal/fold", neverLinks: slices.Concat(anyBackend, []string{"net"})},
	"@server":      {uses: "@chunk @core @internal/httpapi @internal/jsonl @internal/wire", neverLinks: anyBackend},
	"@client":      {uses: "@chunk @core @internal/httpapi @internal/jsonl @internal/wire", neverLinks: anyBackend},

	"@internal/fold": {uses: "@core", neverImports: inputOutput},
	"@internal/lz":   {neverImports: inputOutput},
	"@internal/wire": {uses: "@chunk @core", neverImports: inputOutput},
	"@cmd/ferrylog":  {uses: "@chunk @client @core @internal @pebblestore @pgstore @server", neverLinks: browserCode},

	"@idbstore": {browser: true, uses: "@core @core/packed"},
	"@jsbridge": {browser: true, uses: "@chunk @core @idbstore @internal @memstore @replica"},
	// Each of these would cost the download more than its budget has left.
	"@wasm": {browser: true, uses: "@jsbridge", neverLinks: []string{"net", "encoding/json", "crypto", "regexp", "log/slog"}},
}

type imports struct{ direct, linked []string }

// list gives the imports of the project's packages, as they are built with env.
func list(t *testing.T, env ...string) map[string]imports {
	cmd := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	cmd.Dir, cmd.Env, cmd.Stderr = "../..", append(os.Environ(), env...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]imports{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), "github.com/ferrylog/ferrylog/", own)) {
		fields := strings.Split(line, "|")
		packages[fields[0]] = imports{strings.Fields(fields[1]), strings.Fields(fields[2])}
	}
	return packages
}

func among(names []string, path string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return path == name || strings.HasPrefix(path, name+"/") })
}

func TestImportRules(t *testing.T) {
	native, browser := list(t), list(t, "GOOS=js", "GOARCH=wasm")
	for name, rule := range rules {
		found, ok := native[name]
		if rule.browser {
			found, ok = browser[name]
		}
		if !ok {
			t.Errorf("there is no package %s", name)
		}
		for _, path := range found.direct {
			if strings.HasPrefix(path, own) && !among(strings.Fields(rule.uses), path) || among(rule.neverImports, path) {
				t.Errorf("%s must not import %s", name, path)
			}
		}
		for _, path := range found.linked {
			if among(rule.neverLinks, path) || among(testCode, path) {
				t.Errorf("%s must not link %s", name, path)
			}
		}
	}
}
