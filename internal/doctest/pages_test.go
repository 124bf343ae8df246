package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// root is the checkout.
var root, _ = filepath.Abs("../..")

type page struct {
	name           string // from the root, with slashes
	anchors, links []string
	samples        []sample
}

type sample struct {
	place, language, code string // place is PAGE#ANCHOR
	line                  int
}

var (
	headingLine = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	codeSpan    = regexp.MustCompile("`[^`]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readPages(t *testing.T) (pages []page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "*/README.md", "examples/*/README.md"} {
		files, err := filepath.Glob(filepath.Join(root, pattern))
		must(t, err)
		for _, file := range files {
			pages = append(pages, readPage(t, file))
		}
	}
	return pages
}

func readPage(t *testing.T, file string) page {
	text, err := os.ReadFile(file)
	must(t, err)
	p := page{name: filepath.ToSlash(file[len(root)+1:])}
	var anchor string
	var open *sample
	for i, line := range slices.Collect(strings.Lines(string(text))) {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch heading := headingLine.FindStringSubmatch(line); {
		case isFence && open == nil:
			open = &sample{place: p.name + "#" + anchor, language: language, line: i + 2}
		case isFence:
			p.samples, open = append(p.samples, *open), nil
		case open != nil:
			open.code += line
		case heading != nil:
			anchor = strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
			p.anchors = append(p.anchors, anchor)
		default:
			for _, link := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				p.links = append(p.links, link[1])
			}
		}
	}
	return p
}

func TestLinksResolve(t *testing.T) {
	for _, p := range readPages(t) {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			name, anchor, _ := strings.Cut(link, "#")
			file := filepath.Join(root, p.name)
			if name != "" {
				file = filepath.Join(filepath.Dir(file), name)
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s links to %s, which is not there", p.name, link)
			} else if anchor != "" && !slices.Contains(readPage(t, file).anchors, anchor) {
				t.Errorf("%s links to %s, which has no such heading", p.name, link)
			}
		}
	}
}
