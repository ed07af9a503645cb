package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestWhatPsqlAcceptsInAURLWorks(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	url := db.URL + "&gssencmode=disable&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000" +
		"&hostaddr=127.0.0.1&sslcompression=0&channel_binding=prefer&fallback_application_name=x&ssl_min_protocol_version=TLSv1.2" +
		"&options=-c%20work_mem%3D8MB&target_session_attrs=read-write&connect_timeout=5\n"
	db.Serve("--database-url", url).CatchUp()
}

func TestABadURLIsRefusedByItsCauseAndKeepsItsPassword(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	_, url := db.NewRole("")
	for bad, cause := range map[string]string{
		strings.Replace(url, "postgres:", "postgresql+psycopg:", 1): "the scheme postgresql+psycopg",
		"jdbc:" + url:          "the scheme jdbc:postgres",
		url + "&schema=public": "remove or mend schema",
		strings.Replace(url, "sslmode=disable", "sslmode=verify-full&sslrootcert=/no/root.crt", 1): "/no/root.crt",
	} {
		if out := refusal(t, db, "--database-url", bad).Want(2, cause).Stderr; strings.Contains(out, rig.RolePassword) {
			t.Errorf("the password was printed: %s", out)
		}
	}
	if out := rig.Run(t, "doctor", url).Want(2).Stderr; strings.Contains(out, rig.RolePassword) {
		t.Errorf("a URL without its flag was printed whole: %s", out)
	}
}

func TestATokenMayEndInANewline(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	v := db.Serve("--checker", "postgres", "--api-token", "public\n", "--admin-token", "private\r\n")
	if got := rig.Fetch(t, http.MethodGet, v.API+"/v1/check?name=ann", "", "Authorization", "Bearer public"); got.Status != http.StatusOK {
		t.Errorf("got %+v", got)
	}
	v.Command("status", "--admin-token", "private\n", "--json").Want(0)
	rig.Run(t, "check", "--url", v.API, "ann").Want(2, "401")
	db.Run("serve", "--api-token", "\n").Want(2, "nothing but white space")
}

func TestARotatedPasswordFileServesLookUpsAndReplication(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	role, url := db.NewRole("SUPERUSER")
	passfile := filepath.Join(t.TempDir(), "pgpass")
	rig.Must(t, os.WriteFile(passfile, []byte("*:*:*:*:"+rig.RolePassword), 0o600))
	url = strings.Replace(url, ":"+rig.RolePassword, "", 1) + "&passfile=" + passfile
	v := db.Serve("--database-url", url).CatchUp()

	db.Do("ALTER ROLE " + role + " PASSWORD 'rotated'")
	rig.Must(t, os.WriteFile(passfile, []byte("*:*:*:*:rotated"), 0o600))
	db.Do("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = $1", role)
	db.Insert("ann")
	v.CatchUp().Await("ann", verdict.Taken, verdict.Maybe)
}
