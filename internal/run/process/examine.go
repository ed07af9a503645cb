package process

import (
	"context"

	"github.com/vacancy/vacancy/pkg/source"
)

// Examine runs the checks that doctor, attach and serve share. The source is nil
// only if a finding is a failure.
func Examine(ctx context.Context, db *source.DB, specs []source.Spec, streaming, filtering bool) (*source.Source, source.Findings) {
	findings, err := db.DiagnoseServer(ctx, streaming)
	if err != nil {
		return nil, append(findings, source.Failed("connection", err))
	}
	s, err := db.Describe(ctx, specs)
	if err != nil {
		return nil, append(findings, source.Failed("table", err))
	}
	more, err := db.DiagnoseTables(ctx, s, filtering)
	if err != nil {
		more = append(more, source.Failed("table", err))
	}
	return s, append(findings, more...)
}

// ExamineKey checks that the filter key follows the rule of each table.
func ExamineKey(ctx context.Context, db *source.DB, s *source.Source) source.Findings {
	findings, err := db.DiagnoseKey(ctx, s)
	if err != nil {
		return source.Findings{source.Failed("filter key", err)}
	}
	return findings
}
