// Package guarantees checks that the tests which docs/guarantees.md names exist.
package guarantees

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const projectRoot = "../.."

var (
	namedFunction = regexp.MustCompile("`([a-z/]+)\\.((?:Test|Fuzz|Run)\\w+)`")
	namedInSuite  = regexp.MustCompile("`([A-Z]\\w+)/(\\w+)`")
)

func read(t *testing.T, pattern string) (text string) {
	files, err := filepath.Glob(filepath.Join(projectRoot, pattern))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		text += string(content)
	}
	return text
}

// suiteHas looks for the test in the list that storetest.Run has under the group's name.
func suiteHas(source, group, name string) bool {
	list := regexp.MustCompile(`\{"` + group + `", (\w+Tests)\}`).FindStringSubmatch(source)
	if list == nil {
		return false
	}
	_, entries, _ := strings.Cut(source, "var "+list[1]+" = ")
	entries, _, _ = strings.Cut(entries, "\n}")
	return strings.Contains(entries, `{"`+name+`", `)
}

func TestEveryNamedTestExists(t *testing.T) {
	// Only the tables name tests: the introduction shows the notation.
	_, page, _ := strings.Cut(read(t, "docs/guarantees.md"), "\n## ")
	functions, suiteTests := namedFunction.FindAllStringSubmatch(page, -1), namedInSuite.FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, functions)
	require.NotEmpty(t, suiteTests)
	for _, match := range functions {
		if !strings.Contains(read(t, match[1]+"/*.go"), "\nfunc "+match[2]+"(") {
			t.Errorf("there is no %s", match[0])
		}
	}
	suite := read(t, "core/storetest/*.go")
	for _, match := range suiteTests {
		if !suiteHas(suite, match[1], match[2]) {
			t.Errorf("the conformance suite has no %s", match[0])
		}
	}
}
