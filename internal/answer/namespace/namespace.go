// Package namespace holds the kinds of name that a deployment answers for. Each is
// some columns and a policy. They share one slot, chain and filter.
package namespace

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/source"
)

// Namespace is a Config whose policy has been built.
type Namespace struct {
	Config
	Index  int // in Set.All
	rules  atomic.Pointer[policy.Policy]
	listed bool // its reserved file has held a name
}

// Policy returns the namespace's policy.
func (n *Namespace) Policy() *policy.Policy { return n.rules.Load() }

// Reload reads the reserved file. After an error, the earlier policy stands.
func (n *Namespace) Reload() error {
	rules, listed, err := n.policy()
	if err == nil && n.listed && !listed {
		err = fmt.Errorf("%s has become empty", n.ReservedFile)
	}
	if err == nil {
		n.listed = listed
		n.rules.Store(rules)
	}
	return err
}

// NeedsToken reports whether answers tell a stranger too much.
func (n *Namespace) NeedsToken() bool { return n.Kind == Email && !n.Public }

// Set is all of a deployment's namespaces.
type Set struct {
	All     []*Namespace
	Default *Namespace // nil if each check must name one
}

// Single returns the one namespace of a deployment that has only a policy to give.
func Single(rules *policy.Policy) *Set {
	only := &Namespace{}
	only.rules.Store(rules)
	return &Set{[]*Namespace{only}, only}
}

// Load checks configs, and reads their reserved files. defaultName may be "".
func Load(configs []Config, defaultName string) (*Set, error) {
	s, columns := &Set{}, map[[2]string]bool{}
	for i, c := range configs {
		if err := c.validate(); err != nil {
			return nil, err
		}
		for _, t := range c.Tables {
			columns[[2]string{t.Table, t.Column}] = true
		}
		if i == MaxNamespaces || len(columns) > MaxColumns {
			return nil, c.Blame("", fmt.Errorf("a deployment has at most %d namespaces, over at most %d columns", MaxNamespaces, MaxColumns))
		}
		n := &Namespace{Config: c, Index: i}
		if err := n.Reload(); err != nil {
			return nil, err
		}
		s.All = append(s.All, n)
	}
	var err error
	if defaultName != "" {
		s.Default, err = s.Find(defaultName)
	} else if len(s.All) == 1 {
		s.Default = s.All[0]
	}
	return s, setting.Blame("default-namespace", err)
}

// Find returns the namespace of a name, or the default for "".
func (s *Set) Find(name string) (*Namespace, error) {
	if name == "" && s.Default != nil {
		return s.Default, nil
	}
	for _, n := range s.All {
		if n.Name == name {
			return n, nil
		}
	}
	var names []string
	for _, n := range s.All {
		names = append(names, n.Name)
	}
	switch known := strings.Join(names, ", "); {
	case known == "":
		return nil, errors.New("a namespace was given, but none is configured")
	case name == "":
		return nil, fmt.Errorf("namespace is required: give one of %s", known)
	default:
		return nil, fmt.Errorf("there is no namespace %.50q: give one of %s", name, known)
	}
}

// Specs describes every namespace's tables to package source.
func (s *Set) Specs() (specs []source.Spec) {
	for _, n := range s.All {
		specs = append(specs, n.Specs()...)
	}
	return specs
}
