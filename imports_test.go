package vacancy

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/vacancy/vacancy/"

// sources parses the shipped files under dir, by path.
func sources(t *testing.T, dir string) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	err := fs.WalkDir(os.DirFS("."), dir, func(name string, entry fs.DirEntry, err error) error {
		if (name == "node_modules" || name == ".tools") && entry.IsDir() {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			files[name], err = parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files in %s: %v", len(files), dir, err)
	}
	return files
}

func importPath(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return unquoted
}

func under(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func TestNoPackagePassesItsSize(t *testing.T) {
	lines := map[string]int{}
	for name := range sources(t, ".") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		lines[path.Dir(name)] += strings.Count(string(text), "\n")
	}
	for dir, n := range lines {
		if n > 2500 {
			t.Errorf("%s has %d lines: split it by job", dir, n)
		}
	}
}

// A replace directive would break "go install".
func TestModuleHasNoReplace(t *testing.T) {
	text, err := os.ReadFile("go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if line := regexp.MustCompile(`(?m)^\s*replace\b.*`).Find(text); line != nil {
		t.Errorf("go.mod has %q", line)
	}
}

// layers lists the code from the bottom up, as docs/architecture.md draws it. A package
// imports only from its own layer and those below.
var layers = [][]string{
	{"client", "migrations", "pkg/bloom", "pkg/cure", "pkg/wait", "pkg/idle", "pkg/host"},
	// A policy of keys names their kinds, and a report counts verdicts.
	{"pkg/names", "pkg/protocol"},
	{"pkg/fleet"},
	{"pkg/postgres/pgurl", "pkg/postgres/table"},
	{"pkg/postgres/pgsession", "pkg/postgres/primary"},
	{"pkg/postgres/catalog", "pkg/postgres/slot", "pkg/postgres/watch"},
	{"pkg/postgres"},
	{"pkg/bus", "pkg/redisfilter"},
	{"pkg/httpserver"},
	{"pkg/dev"},
	{"pkg/config"},
	{"pkg/check"},
	{"services/worker", "services/node", "services/api", "services/admin"},
	{"services/process", "services/server"},
	{".", "services/vacancy"},
	{"internal/rig", "e2e"},
}

func layerOf(t *testing.T, dir string) int {
	layer := slices.IndexFunc(layers, func(dirs []string) bool {
		return slices.ContainsFunc(dirs, func(d string) bool { return under(dir, d) })
	})
	if layer < 0 {
		t.Fatalf("%s is in no layer", dir)
	}
	return layer
}

func TestImportsRunOneWay(t *testing.T) {
	for name, file := range sources(t, ".") {
		for _, spec := range file.Imports {
			target, ours := strings.CutPrefix(importPath(spec)+"/", module)
			from, to := path.Dir(name), path.Clean(target)
			switch {
			case !ours:
			case layerOf(t, to) > layerOf(t, from):
				t.Errorf("%s imports %s, which is above it", name, to)
			case under(to, "services") && layerOf(t, to) == layerOf(t, from) && from != "services/server":
				t.Errorf("%s imports %s: no role imports another", name, to)
			}
		}
	}
}

func TestWhatEachPublicPackageLinks(t *testing.T) {
	for dir, banned := range map[string]string{
		".":           `labstack/echo|alecthomas/kong|pressly/goose|prometheus/`,
		"./pkg/check": `labstack/echo|prometheus/|nats-io/`,
		"./client":    `(?s)^\w+\.\w+/\S+\n.`, // anything outside the standard library, but itself, which comes last
	} {
		out, err := exec.Command("go", "list", "-deps", dir).Output()
		if err != nil {
			t.Fatal(err)
		}
		if found := regexp.MustCompile("(?m)" + banned).Find(out); found != nil {
			t.Errorf("%s links %s", dir, found)
		}
	}
}

// Compiling for another system takes minutes, so this looks for what has broken that.
func TestTheLibraryMakesNoUnixCallOnWindows(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{.Imports}}", ".", "./client")
	list.Env = append(os.Environ(), "GOOS=windows")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`(?m)^` + module + `\S* .*\b(syscall|sys/unix)\b`).Find(out); found != nil {
		t.Errorf("on Windows, %s", found)
	}
}

func TestPurePackagesHaveNoIOClockOrGoroutines(t *testing.T) {
	pure := []string{"pkg/bloom", "pkg/protocol", "pkg/names/verdict", "pkg/names/lookalike", "pkg/fleet/health", "pkg/fleet/lag", "pkg/cure"}
	// These have tables that checks share, so they lock.
	locking := []string{"pkg/protocol/directory", "pkg/names/lookalike"}
	banned := []string{"os", "net", "sync", "syscall", "log", "context"}
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTicker", "NewTimer"}
	for _, dir := range pure {
		for name, file := range sources(t, dir) {
			timeName := "time"
			for _, spec := range file.Imports {
				imported := importPath(spec)
				target, ours := strings.CutPrefix(imported, module)
				first, _, _ := strings.Cut(imported, "/")
				allowed := imported == "sync/atomic" || imported == "sync" && slices.Contains(locking, filepath.Dir(name))
				if ours && !slices.ContainsFunc(pure, func(dir string) bool { return under(target, dir) }) || slices.Contains(banned, first) && !allowed {
					t.Errorf("%s imports %s", name, imported)
				}
				if imported == "time" && spec.Name != nil {
					timeName = spec.Name.Name
				}
			}
			for node := range ast.Preorder(file) {
				switch n := node.(type) {
				case *ast.GoStmt:
					t.Errorf("%s starts a goroutine", name)
				case *ast.SelectorExpr:
					if x, ok := n.X.(*ast.Ident); ok && x.Name == timeName && slices.Contains(clock, n.Sel.Name) {
						t.Errorf("%s uses time.%s: pass the time in", name, n.Sel.Name)
					}
				}
			}
		}
	}
}
