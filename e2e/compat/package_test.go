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

	"golang.org/x/tools/go/packages"

	"github.com/vacancy/vacancy/internal/rig"
)

const modulePath = "github.com/vacancy/vacancy"

// comparison holds the release's packages and today's.
type comparison struct{ released, today []*types.Package }

var modules = once(func(t *testing.T) comparison {
	// Loading compiles what the build has not, so this order compiles nothing twice.
	rig.Released.Binary(t)
	released, err := loadModule(rig.Released.Tree(t))
	rig.Must(t, err)
	today, err := loadModule(checkout)
	rig.Must(t, err)
	return comparison{released, today}
})

// loadModule returns the packages under dir that another module can import.
func loadModule(dir string) ([]*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedTypes, Dir: dir, Env: shippedEnvironment(), BuildFlags: []string{"-buildvcs=false"},
	}, "./...")
	var module []*types.Package
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
		if !isInternal(p.PkgPath) && p.Name != "main" {
			module = append(module, p.Types)
		}
	}
	return module, err
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// exportedTypes yields a module's exported types and aliases.
func exportedTypes(module []*types.Package) iter.Seq[*types.TypeName] {
	return func(yield func(*types.TypeName) bool) {
		for _, p := range module {
			for _, name := range p.Scope().Names() {
				if declared, ok := p.Scope().Lookup(name).(*types.TypeName); ok && declared.Exported() && !yield(declared) {
					return
				}
			}
		}
	}
}

// declarations adds each exported name of the two packages that programs may import, with its type and members. It spells
// a type by its own name alone, since a program cannot tell in which package an alias's type is defined.
func declarations(module []*types.Package) surface {
	s, unqualified := surface{}, func(*types.Package) string { return "" }
	for _, p := range module {
		if p.Path() != modulePath && p.Path() != modulePath+"/client" {
			continue
		}
		for _, name := range p.Scope().Names() {
			declared := p.Scope().Lookup(name)
			if !declared.Exported() {
				continue
			}
			members := []types.Object{declared}
			if _, isType := declared.(*types.TypeName); isType {
				members = membersOf(declared.Type())
				s.add("%s has the type %s", p.Name(), name)
			}
			for _, member := range members {
				if member.Exported() {
					s.add("%s.%s has %s", p.Name(), name, types.ObjectString(member, unqualified))
				}
			}
		}
	}
	return s
}

func membersOf(t types.Type) (members []types.Object) {
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		members = append(members, method.Obj())
	}
	if structure, ok := t.Underlying().(*types.Struct); ok {
		for field := range structure.Fields() {
			members = append(members, field)
		}
	}
	return members
}

func TestTheLibraryAndTheClientKeepTheirAPI(t *testing.T) {
	t.Parallel()
	m := modules(t)
	wantKept(t, declarations(m.released), declarations(m.today), "vacancy.Config has field Table string", "client has the type Client")
}

// jsonField is a field of an exported struct, as encoding/json sees it.
type jsonField struct {
	name     string
	optional bool
}

func jsonFields(module []*types.Package) (fields []jsonField) {
	for declared := range exportedTypes(module) {
		structure, ok := declared.Type().Underlying().(*types.Struct)
		if !ok {
			continue
		}
		for i := range structure.NumFields() {
			if tag, ok := reflect.StructTag(structure.Tag(i)).Lookup("json"); ok && tag != "-" {
				name, options, _ := strings.Cut(tag, ",")
				fields = append(fields, jsonField{cmp.Or(name, structure.Field(i).Name()), strings.Contains(options, "omit")})
			}
		}
	}
	return fields
}

// A running server shows some fields only in a fault.
func TestReportsKeepTheirJSONFields(t *testing.T) {
	t.Parallel()
	observe := func(packages []*types.Package) surface {
		s := surface{}
		for _, field := range jsonFields(packages) {
			s.add("JSON field %s", field.name)
		}
		return s
	}
	m := modules(t)
	wantKept(t, observe(m.released), observe(m.today), "JSON field refusal")
}
