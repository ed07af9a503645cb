package staleness

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// embedded is the library, on the same links as the API nodes.
type embedded struct{ *vacancy.Checker }

func (s *stage) embed(databaseURL, natsURL string) embedded {
	checker, err := vacancy.Open(s.t.Context(), vacancy.Config{
		DatabaseURL: databaseURL, NATSURL: natsURL, ID: "embedded", MaxStaleness: bound, RememberTaken: 10_000,
		DefaultNamespace: "accounts", Namespaces: map[string]vacancy.NamespaceConfig{
			"accounts": {Tables: []vacancy.TableConfig{{Table: "accounts", Column: "name"}}},
			"members":  {Tables: []vacancy.TableConfig{{Table: "members", Column: "name", Where: "NOT gone"}}},
			"slug":     {Tables: []vacancy.TableConfig{{Table: "orgs", Column: "slug", ScopeColumn: "tenant"}}},
		},
	})
	rig.Must(s.t, err)
	s.t.Cleanup(func() { rig.Must(s.t, checker.Close()) })
	return embedded{checker}
}

func (embedded) String() string { return "the embedded checker" }

func (e embedded) AskAll(names []string, query ...string) (answers []verdict.Result, err error) {
	values, err := url.ParseQuery(strings.Join(query, "&"))
	if err != nil {
		return nil, err
	}
	asked, err := time.ParseDuration(cmp.Or(values.Get("max_staleness"), bound.String()))
	if err != nil {
		return nil, err
	}
	results, err := e.CheckAll(context.Background(), names,
		vacancy.Namespace(values.Get("namespace")), vacancy.Scope(values.Get("scope")), vacancy.MaxStaleness(asked))
	if errors.Is(err, vacancy.ErrUnavailable) {
		return nil, rig.Refusal{Status: http.StatusServiceUnavailable, Body: err.Error()}
	}
	for _, r := range results {
		answers = append(answers, verdict.Result{
			Name: r.Name, Available: r.Available, Status: r.Status, Source: r.Source, Reason: verdict.Reason(r.Reason), StalenessMS: r.Staleness.Milliseconds(),
		})
	}
	return answers, err
}
