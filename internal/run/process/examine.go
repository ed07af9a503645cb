package process

import (
	"context"

	"github.com/vacancy/vacancy/pkg/source"
)

// Examination is what the checks that doctor, attach and serve share have found.
type Examination struct {
	// Source is nil if no namespace could be described.
	Source   *source.Source
	Findings source.Findings
	// Working names the namespaces that passed every check. There are none if the server failed one.
	Working []string
}

// Examine checks the server, and then each namespace by itself.
func Examine(ctx context.Context, db *source.DB, specs []source.Spec, streaming, filtering bool) (e Examination) {
	var err error
	if e.Findings, err = db.DiagnoseServer(ctx, streaming); err != nil {
		return Examination{Findings: append(e.Findings, source.Failed("connection", err))}
	}
	serverWorks := e.Findings.Err() == nil
	if e.Source, err = db.DescribeAny(ctx, specs); err != nil {
		return Examination{Findings: append(e.Findings, source.Failed("table", err))}
	}
	for _, name := range e.Source.Namespaces() {
		findings := examineNamespace(ctx, db, e.Source, name, filtering)
		if findings.Err() == nil && serverWorks {
			e.Working = append(e.Working, name)
		}
		if findings.Err() == nil && name != "" {
			findings = append(findings, source.Finding{Check: "namespace", Level: source.OK, Detail: name + " can answer"})
		}
		e.Findings = append(e.Findings, findings...)
	}
	return e
}

// examineNamespace returns findings whose failures name the namespace.
func examineNamespace(ctx context.Context, db *source.DB, s *source.Source, name string, filtering bool) source.Findings {
	var findings source.Findings
	err := s.Namespace(name).Problem()
	if err == nil {
		findings, err = db.DiagnoseTables(ctx, s.Only(name), filtering)
	}
	if err != nil {
		findings = append(findings, source.Failed("table", err))
	}
	for i, f := range findings {
		if f.Level == source.Failure && name != "" {
			findings[i].Detail = "namespace " + name + ": " + f.Detail
		}
	}
	return findings
}

// ExamineKey checks that the filter key follows the rule of each table.
func ExamineKey(ctx context.Context, db *source.DB, s *source.Source) source.Findings {
	findings, err := db.DiagnoseKey(ctx, s)
	if err != nil {
		return source.Findings{source.Failed("filter key", err)}
	}
	return findings
}
