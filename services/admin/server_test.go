package admin_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/server"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func TestOnlyTheOperatorIsAdmitted(t *testing.T) {
	t.Parallel()
	open := rig.NewDatabase(t).Migrated().ServeInProcess(nil)
	locked := rig.NewDatabase(t).Migrated().ServeInProcess(func(c *server.Config) { c.AdminToken = "sesame" })
	for _, c := range []struct {
		url, header, value string
		status             int
	}{
		{open.Admin, "Host", "localhost", 200},
		{open.Admin, "Host", "rebound.example", 403},
		{locked.Admin, "Accept", "*/*", 401},
		{locked.Admin, "Authorization", "Bearer sesam", 401},
		{locked.Admin, "Authorization", "Bearer sesame", 200},
		{locked.Admin, "Authorization", "Basic YW55OnNlc2FtZQ==", 200}, // any:sesame
	} {
		if got := rig.Fetch(t, http.MethodGet, c.url+"/v1/status", "", c.header, c.value); got.Status != c.status {
			t.Errorf("%+v got %+v", c, got)
		}
	}
	rig.Contains(t, rig.Fetch(t, http.MethodGet, locked.Admin, "", "Accept", "text/html").Body, "<h1>The admin token is missing or wrong")
	got := rig.Fetch(t, http.MethodPost, open.Admin+"/v1/rebuild", "", "Sec-Fetch-Site", "cross-site")
	if got.Status != http.StatusForbidden {
		t.Errorf("another site's request got %+v", got)
	}
}

func TestRebuildVerifyAndSample(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Migrated()
	db.Insert("ann", "bob")
	v := db.ServeInProcess(nil).CatchUp()
	for body, status := range map[string]int{`{"false_positive_rate":2}`: 400, `{"capacity":-1}`: 400, `{"capacity":200000}`: 202} {
		if got := rig.Fetch(t, http.MethodPost, v.Admin+"/v1/rebuild", body); got.Status != status {
			t.Errorf("%s got %+v", body, got)
		}
	}
	v.AwaitStatus("the larger filter", func(s admin.Status) bool { return s.Healthy && s.Nodes[0].Capacity == 200_000 })
	rig.Contains(t, rig.Fetch(t, http.MethodPost, v.Admin+"/v1/verify", "").Body, `{"done":true,"names":2,`, `"missing":0}`)
	sample, err := rig.Decode[verdict.Batch](rig.Send(http.MethodGet, v.Admin+"/v1/sample", ""))
	if rig.Must(t, err); len(sample.Names) != 2 || v.Metric("vacancy_filter_names") != 2 {
		t.Errorf("got the sample %q", sample.Names)
	}
}

func TestNamesThatNeedATokenAtTheAPINeedOneHere(t *testing.T) {
	t.Parallel()
	tokenFile := filepath.Join(t.TempDir(), "tokens")
	rig.Must(t, os.WriteFile(tokenFile, []byte("sesame"), 0o600))
	for name, lock := range map[string]func(*server.Config){
		"an API token":        func(c *server.Config) { c.APIToken = "sesame" },
		"a private namespace": func(c *server.Config) { c.Settings.Namespaces[0].Public, c.TrustedTokenFile = new(false), tokenFile },
	} {
		db := rig.NewDatabase(t).Migrated()
		db.Insert("ann")
		v := db.ServeInProcess(lock)
		for token, status := range map[string]int{"": 401, "wrong": 401, "sesame": 200} {
			got := rig.Fetch(t, http.MethodGet, v.Admin+"/v1/sample", "", "Authorization", "Bearer "+token)
			if got.Status != status || strings.Contains(got.Body, `"ann"`) != (status == 200) {
				t.Errorf("under %s, the token %q got %+v", name, token, got)
			}
		}
	}
}
