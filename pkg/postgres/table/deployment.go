package table

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Description is the tables of one namespace, as the catalogs had them at one moment. It never changes once it is Finished.
type Description struct {
	Set
	Specs []Spec
	// CacheID is the one that it was described under, if its taken names are to be remembered.
	CacheID wire.ID
	// KeyPolicy is nil for names.
	KeyPolicy *policy.Policy

	confirmSQL, storedSQL string
}

// Finish works out what follows from d's tables.
func (d *Description) Finish() error {
	d.confirmSQL, d.storedSQL = d.ConfirmSQL(), d.writeStoredSQL()
	if d.CacheID != (wire.ID{}) {
		// Connections keep statements by their text. With the id in it, what is
		// remembered under an id comes from a statement parsed after it was read.
		d.confirmSQL += "\n-- " + d.CacheID.String()
	}
	return d.describeKeys()
}

// Namespace is a namespace's last good description, and any problem with reading it again.
// Each is described by itself, so that a fault in one does not affect the others.
type Namespace struct {
	Name string
	*Description
	// Problem says why it could not be described when that was last tried, with a cure. The Description is then an earlier one.
	Problem error
}

// Unusable returns n's Problem if it must answer nothing: it has never been described, and so has no tables
// to ask, or a unique index now refuses names that its earlier description would call available.
func (n *Namespace) Unusable() error {
	if n.Problem == nil || len(n.Tables) > 0 && !errors.Is(n.Problem, errUnknownRule) {
		return nil
	}
	return n.Problem
}

// AsksOtherwise reports whether a look-up would go differently under n than it did under an earlier state.
func (n *Namespace) AsksOtherwise(earlier *Namespace) bool {
	return n.confirmSQL != earlier.confirmSQL || n.Unusable() != nil && earlier.Unusable() == nil
}

// InNamespace puts the name of a namespace, if it has one, before an error. It returns nil for nil.
func InNamespace(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("namespace %s: %w", name, err)
}

// Deployment is all the namespaces of a process, in the order that they were given. It never changes.
type Deployment struct {
	Set        // of all the namespaces
	Namespaces []*Namespace
	Own        bool // its one table is Vacancy's own
	// Subject is what a filter must have to serve it.
	Subject string
	// MayDiffer says that its other workers may have other columns, so that a publication which lists others is no mistake.
	MayDiffer bool
}

// With returns a deployment like d, with these namespaces.
func (d *Deployment) With(namespaces []*Namespace) *Deployment {
	next := *d
	next.Set, next.Namespaces = Set{}, namespaces
	for _, n := range namespaces {
		next.Tables, next.Absent = append(next.Tables, n.Tables...), append(next.Absent, n.Absent...)
	}
	return &next
}

// Only returns the deployment of some of d's namespaces.
func (d *Deployment) Only(names ...string) *Deployment {
	return d.With(slices.DeleteFunc(slices.Clone(d.Namespaces), func(n *Namespace) bool { return !slices.Contains(names, n.Name) }))
}

// Namespace returns nil if there is none of that name.
func (d *Deployment) Namespace(name string) *Namespace {
	for _, n := range d.Namespaces {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Names returns those of the namespaces, sorted.
func (d *Deployment) Names() (names []string) {
	for _, n := range d.Namespaces {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}
