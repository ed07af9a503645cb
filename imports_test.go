package vacancy

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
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
	err := fs.WalkDir(os.DirFS("."), dir, func(name string, _ fs.DirEntry, err error) error {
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
	{"client", "migrations", "pkg/hint", "pkg/pace", "pkg/bloom", "pkg/namekey", "pkg/verdict", "pkg/wire", "pkg/proof", "internal/lookalike"},
	{"internal/protocol", "pkg/chain", "pkg/replica", "internal/report", "pkg/policy"},
	{"internal/host", "pkg/namelist", "internal/postgres/pgurl", "internal/postgres/pgsession", "internal/postgres/rest"},
	{"pkg/source", "pkg/bus", "pkg/redisfilter", "pkg/web", "pkg/load", "pkg/devserver"},
	{"pkg/lookup", "pkg/users", "internal/postgres/standby", "internal/postgres/leftslot", "internal/postgres/discover"},
	{"internal/settings", "internal/answer"},
	{"services/worker", "services/node", "services/api", "services/admin"},
	{"internal/run"},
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
			case under(from, "services") && under(to, "services") && from != "services/vacancy":
				t.Errorf("%s imports %s: no role imports another", name, to)
			}
		}
	}
}

func TestWhatEachPublicPackageLinks(t *testing.T) {
	for dir, banned := range map[string]string{
		".":                       `labstack/echo|alecthomas/kong|pressly/goose|prometheus/`,
		"./internal/answer/check": `labstack/echo|prometheus/|nats-io/`,
		"./client":                `(?s)^\w+\.\w+/\S+\n.`, // anything outside the standard library, but itself, which comes last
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
	pure := []string{
		"pkg/bloom", "pkg/namekey", "pkg/wire", "pkg/proof", "pkg/replica", "pkg/chain", "pkg/verdict",
		"internal/protocol/columnkey", "internal/protocol/sharedfilter", "internal/protocol/remember", "internal/report/health", "internal/report/lag",
	}
	banned := []string{"os", "net", "sync", "syscall", "log", "context"}
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTicker", "NewTimer"}
	for _, dir := range pure {
		for name, file := range sources(t, dir) {
			timeName := "time"
			for _, spec := range file.Imports {
				imported := importPath(spec)
				target, ours := strings.CutPrefix(imported, module)
				first, _, _ := strings.Cut(imported, "/")
				if ours && !slices.Contains(pure, target) || slices.Contains(banned, first) && imported != "sync/atomic" {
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
