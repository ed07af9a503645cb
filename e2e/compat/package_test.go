package compat

import (
	"cmp"
	"errors"
	"go/types"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/vacancy/vacancy/internal/rig"
)

const modulePath = "github.com/vacancy/vacancy"

var (
	releasedModule = sync.OnceValues(func() (*apidiff.Module, error) { return loadModule(release.tree) })
	todaysModule   = sync.OnceValues(func() (*apidiff.Module, error) { return loadModule(checkout) })
)

func modules(t *testing.T) (released, today *apidiff.Module) {
	t.Helper()
	released, err := releasedModule()
	rig.Must(t, err)
	today, err = todaysModule()
	rig.Must(t, err)
	return released, today
}

// loadModule returns the packages under dir that another module can import.
func loadModule(dir string) (*apidiff.Module, error) {
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedTypes, Dir: dir, Env: shippedEnvironment(), BuildFlags: []string{"-buildvcs=false"},
	}, "./...")
	module := &apidiff.Module{Path: modulePath}
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
		if p.Name != "main" && !isInternal(p.PkgPath) {
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module, err
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// exportedTypes yields a module's exported types and aliases.
func exportedTypes(module *apidiff.Module) iter.Seq[*types.TypeName] {
	return func(yield func(*types.TypeName) bool) {
		for _, p := range module.Packages {
			for _, name := range p.Scope().Names() {
				if declared, ok := p.Scope().Lookup(name).(*types.TypeName); ok && declared.Exported() && !yield(declared) {
					return
				}
			}
		}
	}
}

// undoMoves gives its released name back to each type that has moved to an
// internal package and left an alias. No importer can tell that it has moved, but
// apidiff would call it another type, without comparing its fields and methods.
func undoMoves(released, today *apidiff.Module) {
	defined := map[string]bool{}
	for declared := range exportedTypes(released) {
		defined[qualified(declared)] = !declared.IsAlias()
	}
	for alias := range exportedTypes(today) {
		moved, ok := types.Unalias(alias.Type()).(*types.Named)
		if ok && defined[qualified(alias)] && moved.Obj().Pkg() != nil && isInternal(moved.Obj().Pkg().Path()) {
			*moved.Obj() = *types.NewTypeName(alias.Pos(), alias.Pkg(), alias.Name(), moved)
		}
	}
}

func qualified(declared *types.TypeName) string {
	return strings.TrimPrefix(declared.Pkg().Path(), modulePath+"/") + "." + declared.Name()
}

// Not parallel, since undoMoves changes what other tests read.
func TestReleasedPackagesKeepTheirAPI(t *testing.T) {
	released, today := modules(t)
	if len(released.Packages) == 0 {
		t.Fatal("found no package in the release")
	}
	undoMoves(released, today)
	for _, change := range apidiff.ModuleChanges(released, today).Changes {
		if !change.Compatible {
			t.Errorf("incompatible with the release: %s", change.Message)
		}
	}
}

// jsonField is a field of an exported struct, as encoding/json sees it.
type jsonField struct {
	owner, name string
	optional    bool
}

func jsonFields(module *apidiff.Module) (fields []jsonField) {
	for declared := range exportedTypes(module) {
		structure, ok := declared.Type().Underlying().(*types.Struct)
		if !ok {
			continue
		}
		for i := range structure.NumFields() {
			if tag, ok := reflect.StructTag(structure.Tag(i)).Lookup("json"); ok && tag != "-" {
				name, options, _ := strings.Cut(tag, ",")
				fields = append(fields, jsonField{qualified(declared), cmp.Or(name, structure.Field(i).Name()), strings.Contains(options, "omit")})
			}
		}
	}
	return fields
}

// apidiff ignores tags, and a running server shows some fields only in a fault.
func TestExportedStructsKeepTheirJSONFields(t *testing.T) {
	t.Parallel()
	observe := func(module *apidiff.Module) surface {
		s := surface{}
		for _, field := range jsonFields(module) {
			s.add("JSON field %s of %s", field.name, field.owner)
			if !field.optional {
				s.add("JSON field %s of %s, even when empty", field.name, field.owner)
			}
		}
		return s
	}
	released, today := modules(t)
	wantKept(t, observe(released), observe(today), "JSON field refusal of pkg/wire.NodeReport")
}
