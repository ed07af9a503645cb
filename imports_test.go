package vacancy

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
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

func TestImportsRunOneWay(t *testing.T) {
	for _, root := range []string{"internal", "migrations", "pkg", "services"} {
		for name, file := range sources(t, root) {
			for _, spec := range file.Imports {
				target, ours := strings.CutPrefix(importPath(spec), module)
				if !ours || !under(target, "services") || under(name, "services/vacancy") || under(name, "internal/rig") {
					continue
				}
				if service := path.Join(strings.Split(target, "/")[:2]...); !under(name, service) {
					t.Errorf("%s imports %s: only services/vacancy may import a service", name, target)
				}
			}
		}
	}
}

func TestPurePackagesHaveNoIOClockOrGoroutines(t *testing.T) {
	pure := []string{"pkg/bloom", "pkg/namekey", "pkg/wire", "pkg/proof", "pkg/replica", "pkg/chain", "pkg/verdict", "internal/lowercase", "internal/health"}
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
