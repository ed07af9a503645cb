package admin_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/services/admin"
)

func TestAnOperatorCanWorkAroundABrokenNamespace(t *testing.T) {
	t.Parallel()
	db, config := rig.NewDatabase(t), filepath.Join(t.TempDir(), "vacancy.toml")
	db.Do(`CREATE TABLE orgs (slug text PRIMARY KEY); INSERT INTO orgs VALUES ('acme');
		CREATE TABLE pages (tenant int, slug text, PRIMARY KEY (tenant, slug)); INSERT INTO pages VALUES (1, 'docs'), (2, 'docs')`)
	rig.Must(t, os.WriteFile(config, []byte(`
		namespaces.orgs = {tables = [{table = "orgs", column = "slug"}]}
		namespaces.pages = {tables = [{table = "pages", column = "slug", scope-column = "tenant"}]}`), 0o600))
	v := db.Serve("--config", config)
	v.AwaitReport(0, "NAMESPACE")
	v.Command("verify").Want(0, "holds all 3 names")

	locker := db.Session()
	_, err := locker.Exec(t.Context(), "BEGIN; LOCK TABLE orgs")
	rig.Must(t, err)
	v.Command("verify").Want(2, "holds the 2 names", "not verified", "orgs")
	_, err = locker.Exec(t.Context(), "ALTER TABLE orgs RENAME TO teams; COMMIT")
	rig.Must(t, err)

	v.AwaitStatus("orgs alone to fail", func(s admin.Status) bool {
		return s.Namespaces[0].State == health.Failing && s.Namespaces[1].State == health.Healthy
	})
	v.AwaitReport(1, "In namespace orgs, ", "pages      healthy")
	rig.Contains(t, rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body, "vacancy_any_keys_total 0",
		`vacancy_namespace_state{namespace="orgs",state="failing"} 1`, `vacancy_namespace_state{namespace="pages",state="healthy"} 1`)
	for url, status := range map[string]int{
		v.API + "/readyz": 200, v.API + "/readyz?namespace=pages": 200,
		v.API + "/readyz?namespace=orgs": 503, v.API + "/readyz?namespace=nope": 400,
		v.Admin + "/v1/sample?namespace=orgs": 503, v.Admin + "/v1/sample?namespace=pages&scope=1": 200,
		v.Admin + "/readyz": 200, v.Admin + "/readyz?namespace=orgs": 503, v.Admin + "/readyz?namespace=nope": 400,
	} {
		if got := rig.Fetch(t, http.MethodGet, url, ""); got.Status != status {
			t.Errorf("%s got %+v", url, got)
		}
	}

	// The open transaction holds back the rebuild, so the table is back while the filter still lacks it.
	_, err = locker.Exec(t.Context(), "BEGIN; SELECT pg_current_xact_id()")
	rig.Must(t, err)
	db.Do("ALTER TABLE teams RENAME TO orgs")
	v.AwaitReport(1, "In namespace orgs, ", "a rebuild is waiting")
	v.AwaitStatus("the node to find the table", func(s admin.Status) bool {
		return strings.Contains(s.Nodes[0].Namespaces[0].Detail.String(), "does not cover")
	})
	v.Command("verify").Want(2, "holds the 2 names", `filter does not cover "public"."orgs"."slug"`)
	_, err = locker.Exec(t.Context(), "COMMIT")
	rig.Must(t, err)
	v.AwaitReport(0)
	v.Command("verify").Want(0, "holds all 3 names")

	db.Do("DROP TABLE orgs")
	v.AwaitReport(1, "does not exist")
	v.Command("rebuild", "--timeout", rig.Patience.String()).Want(0)
	v.Command("verify").Want(2, "holds the 2 names", "not verified: namespace orgs")
}
