package compat

import (
	"cmp"
	"errors"
	"go/types"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/vacancy/vacancy/internal/rig"
)

const modulePath = "github.com/vacancy/vacancy"

// comparison holds a release's packages and today's. Each has its own copy of today's, since nameByAlias rewrites it to suit the release.
type comparison struct{ released, today *apidiff.Module }

var modules = oncePerRelease(func(t *testing.T, release *rig.Release) comparison {
	// Loading compiles what the build has not, so this order compiles nothing twice.
	release.Binary(t)
	released, err := loadModule(release.Tree(t))
	rig.Must(t, err)
	today, err := loadModule(checkout)
	rig.Must(t, err)

	nameByAlias(released, func(*types.TypeName) bool { return true })
	homes := map[string]bool{}
	for declared := range exportedTypes(released) {
		if named, ok := types.Unalias(declared.Type()).(*types.Named); ok && named.Obj().Pkg() == declared.Pkg() {
			homes[qualified(named.Obj())] = true
		}
	}
	nameByAlias(today, func(alias *types.TypeName) bool { return homes[qualified(alias)] })
	forgetInternalPaths(released)
	forgetInternalPaths(today)
	return comparison{released, today}
})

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

// nameByAlias renames each internal type for the first chosen alias that exports it. An importer
// cannot tell where such a type is defined, but apidiff compares the fields and methods
// only of a type that a public package defines, and calls one that has moved another type.
func nameByAlias(module *apidiff.Module, chosen func(alias *types.TypeName) bool) {
	for alias := range exportedTypes(module) {
		hidden, ok := types.Unalias(alias.Type()).(*types.Named)
		if ok && chosen(alias) && hidden.Obj().Pkg() != nil && isInternal(hidden.Obj().Pkg().Path()) {
			*hidden.Obj() = *types.NewTypeName(alias.Pos(), alias.Pkg(), alias.Name(), hidden)
		}
	}
}

// forgetInternalPaths leaves each internal package only its name. No importer can spell its
// path, so moving it breaks nothing.
func forgetInternalPaths(module *apidiff.Module) {
	for _, p := range module.Packages {
		for _, imported := range p.Imports() {
			if isInternal(imported.Path()) {
				*imported = *types.NewPackage("internal/"+imported.Name(), imported.Name())
			}
		}
	}
}

func qualified(declared *types.TypeName) string {
	return strings.TrimPrefix(declared.Pkg().Path(), modulePath+"/") + "." + declared.Name()
}

func TestReleasedPackagesKeepTheirAPI(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release *rig.Release) {
		m := modules(t, release)
		if len(m.released.Packages) == 0 {
			t.Fatal("found no package in the release")
		}
		for _, change := range apidiff.ModuleChanges(m.released, m.today).Changes {
			if !change.Compatible {
				t.Errorf("incompatible with release %s: %s", release, change.Message)
			}
		}
	})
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
	eachRelease(t, func(t *testing.T, release *rig.Release) {
		m := modules(t, release)
		wantKept(t, observe(m.released), observe(m.today), "JSON field refusal of pkg/wire.NodeReport")
	})
}
