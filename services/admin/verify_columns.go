package admin

import (
	"slices"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/wire"
)

// verifiable returns the columns of a coverage that answer for this process's
// namespaces, and why each of its other namespaces cannot be verified.
func (s *Server) verifiable(coverage *wire.Coverage) (columns []wire.Column, omitted []string) {
	all := s.Watch.Source()
	for _, name := range all.Namespaces() {
		namespace := all.Namespace(name)
		if err := s.checkCovered(namespace, coverage); err != nil {
			omitted = append(omitted, hint.Line(source.InNamespace(name, err)))
			continue
		}
		for _, c := range coverage.Columns {
			if namespace.Has(c) && !slices.Contains(columns, c) {
				columns = append(columns, c)
			}
		}
	}
	return columns, omitted
}

func (s *Server) checkCovered(namespace *source.Source, coverage *wire.Coverage) error {
	plan := s.Watch.Plan(namespace, coverage)
	if plan.Serves() {
		return namespace.Problem()
	}
	_, why := s.Watch.WhyUnserved(namespace, plan)
	return why
}
