// Package namespace holds the kinds of name that a deployment answers for. Each is
// some columns and a policy. They share one slot, chain and filter.
package namespace

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/list"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/names/policy"
)

// Namespace is one namespace's settings, and the policy built from them.
type Namespace struct {
	config.Namespace
	Index  int // in Set.All
	rules  atomic.Pointer[policy.Policy]
	listed bool // its reserved file has held a name
}

// Policy returns the namespace's policy.
func (n *Namespace) Policy() *policy.Policy { return n.rules.Load() }

// Reload reads the reserved file. After an error, the earlier policy stands.
func (n *Namespace) Reload() error {
	config := n.PolicyConfig()
	if n.ReservedFile != "" {
		names, err := list.ReadReserved(n.ReservedFile, n.ReservedField)
		if err != nil {
			return err
		}
		config.Reserved = names
	}
	listed := len(config.Reserved) > 0
	if n.listed && !listed {
		return fmt.Errorf("%s has become empty", n.ReservedFile)
	}
	config.Reserved, config.Lookalikes = append(config.Reserved, n.Reserved...), lookalike.Named(n.Lookalikes)
	config.Lookalikes.Letters = config.Lookalikes.Letters || n.ReservedLookalikes
	rules, err := policy.New(config)
	if err != nil {
		return err
	}
	n.listed = listed
	n.rules.Store(rules)
	return nil
}

// Set is all of a deployment's namespaces.
type Set struct {
	All     []*Namespace
	Default *Namespace // nil if each check must name one
}

// Load reads the reserved files of namespaces that config.Validate has passed. defaultName may be "".
func Load(namespaces []config.Namespace, defaultName string) (*Set, error) {
	s := &Set{}
	for i, declared := range namespaces {
		n := &Namespace{Namespace: declared, Index: i}
		if err := n.Reload(); err != nil {
			return nil, config.Blame(n.Key("reserved-file"), err)
		}
		s.All = append(s.All, n)
	}
	var err error
	if defaultName != "" {
		s.Default, err = s.Find(defaultName)
	} else if len(s.All) == 1 {
		s.Default = s.All[0]
	}
	return s, config.Blame("default-namespace", err)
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
