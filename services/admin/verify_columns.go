package admin

import (
	"net/http"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// verifiable returns the columns of a coverage that answer for this process's
// namespaces, and why each of its other namespaces cannot be verified.
func (s *Server) verifiable(coverage *wire.Coverage) (columns []wire.Column, omitted []string) {
	all := s.Watch.Deployment()
	for _, name := range all.Names() {
		namespace := all.Namespace(name)
		plan, err := s.Watch.Plan(namespace, coverage), namespace.Problem
		if !plan.Serves() {
			_, err = s.Watch.WhyUnserved(namespace, plan)
		}
		if err != nil {
			omitted = append(omitted, cure.Line(table.InNamespace(name, err)))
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

// mayList reports whether a request may read every namespace that has a column.
func (s *Server) mayList(r *http.Request, column wire.Column) bool {
	all := s.Watch.Deployment()
	return !slices.ContainsFunc(all.Names(), func(name string) bool {
		return all.Namespace(name).Has(column) && !s.mayRead(r, name)
	})
}
