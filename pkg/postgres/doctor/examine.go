package doctor

import (
	"context"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Examination is what the checks that doctor, attach and serve share have found.
type Examination struct {
	// Deployment is nil if no namespace could be described.
	Deployment *table.Deployment
	Findings   Findings
	// Working names the namespaces that passed every check. There are none if the server failed one.
	Working []string
}

// Examine checks the server, and then each namespace by itself.
func Examine(ctx context.Context, db *primary.DB, specs []table.Spec, streaming, filtering bool) (e Examination) {
	var err error
	if e.Findings, err = Server(ctx, db, streaming); err != nil {
		return Examination{Findings: append(e.Findings, Failed("connection", err))}
	}
	serverWorks := e.Findings.Err() == nil
	if e.Deployment, err = catalog.Describe(ctx, db, specs); err != nil {
		return Examination{Findings: append(e.Findings, Failed("table", err))}
	}
	for _, name := range e.Deployment.Names() {
		findings := ExamineNamespace(ctx, db, e.Deployment, name, filtering)
		if findings.Err() == nil && serverWorks {
			e.Working = append(e.Working, name)
		}
		if findings.Err() == nil && name != "" {
			findings = append(findings, Finding{Check: "namespace", Level: OK, Detail: name + " can answer"})
		}
		e.Findings = append(e.Findings, findings...)
	}
	return e
}

// ExamineNamespace returns findings whose failures name the namespace.
func ExamineNamespace(ctx context.Context, db *primary.DB, s *table.Deployment, name string, filtering bool) Findings {
	var findings Findings
	err := s.Namespace(name).Problem
	if err == nil {
		findings, err = Tables(ctx, db, s.Namespace(name), filtering)
	}
	if err != nil {
		findings = append(findings, Failed("table", err))
	}
	for i, f := range findings {
		if f.Level == Failure && name != "" {
			findings[i].Detail = "namespace " + name + ": " + f.Detail
		}
	}
	return findings
}

// ExamineKey checks that the filter key follows the rule of each table.
func ExamineKey(ctx context.Context, db *primary.DB, s *table.Deployment) Findings {
	findings, err := Key(ctx, db, s)
	if err != nil {
		return Findings{Failed("filter key", err)}
	}
	return findings
}
