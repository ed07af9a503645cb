package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
)

func awaitHTTP(t *testing.T, url string, status int, headers ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(url, " to answer ", status), func() error {
		got, err := rig.Send(http.MethodGet, url, "", headers...)
		return cmp.Or(err, rig.Expect(got.Status == status, got))
	})
}

// balancer sends each batch to a node that passed /readyz when it was last asked.
type balancer struct {
	nodes []*rig.Vacancy
	ready [2]atomic.Bool
	turn  atomic.Int64
}

func (b *balancer) follow(ctx context.Context) error {
	for wait.Sleep(ctx, 100*time.Millisecond) {
		for i, v := range b.nodes {
			got, _ := rig.Send(http.MethodGet, v.Admin+"/readyz", "") // a failure shows as status 0
			b.ready[i].Store(got.Status == http.StatusOK)
		}
	}
	return nil
}

func (*balancer) String() string { return "the balancer" }

func (b *balancer) AskAll(names []string, query ...string) ([]verdict.Result, error) {
	i := b.turn.Add(1) % 2
	if !b.ready[i].Load() {
		i = 1 - i
	}
	return b.nodes[i].AskAll(names, query...)
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(100)
	fleet := db.Fleet(rig.NewNATS(t).URL, 2, 2, "--drain", "2s")
	b := &balancer{nodes: fleet.Nodes}
	rig.Background(t, b.follow)
	traffic := (&rig.Traffic{Bound: time.Second, Embedded: []rig.Asker{b, b, b}, Write: db.Writer()}).Start(t)
	for _, v := range slices.Concat(fleet.Nodes, fleet.Workers) {
		v.Terminate()
		v.Start()
		awaitHTTP(t, v.Admin+"/readyz", http.StatusOK)
		rig.Eventually(t, "the balancer to notice", func() error { return rig.Expect(b.ready[0].Load() && b.ready[1].Load(), "a node is out") })
	}
	if tally := traffic.Stop(); tally.Failed+tally.Refused > 0 || tally.ByFilter == 0 {
		t.Errorf("got %+v", tally)
	}
}

func TestAProcessWaitsForPostgresAliveAndUnready(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(0)
	_, url := db.NewRole("")
	db.Run("serve", "--wait-for-postgres", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0",
		"--database-url", strings.Replace(url, rig.RolePassword, "wrong", 1)).Want(2, "password authentication failed")
	rig.Must(t, db.Cluster.Close())
	v, impatient := db.Serve("--wait-for-postgres", "--admin-token", "sesame", "--no-page"), db.Serve("--wait-for-postgres")
	for _, base := range []string{v.API, v.Admin} {
		awaitHTTP(t, base+"/healthz", http.StatusOK)
		awaitHTTP(t, base+"/readyz", http.StatusServiceUnavailable)
	}
	awaitHTTP(t, v.API+"/v1/check?name=ann", http.StatusServiceUnavailable)
	impatient.Terminate()
	rig.Must(t, db.Cluster.Start(t.Context()))
	awaitHTTP(t, v.Admin+"/readyz", http.StatusOK, "Host", "pod.example")
	awaitHTTP(t, v.Admin+"/v1/status", http.StatusUnauthorized)
	awaitHTTP(t, v.API+"/", http.StatusNotFound)
	v.CatchUp()
}

// volume changes its files as Kubernetes does: each is a link through ..data, which is swapped.
type volume struct {
	t   *testing.T
	dir string
}

func (v volume) set(files map[string]string) {
	next, err := os.MkdirTemp(v.dir, "..version")
	rig.Must(v.t, err)
	for name, text := range files {
		rig.Must(v.t, os.WriteFile(filepath.Join(next, name), []byte(text), 0o600))
		_ = os.Symlink("..data/"+name, filepath.Join(v.dir, name)) // it may be there already
	}
	rig.Must(v.t, os.Symlink(next, v.dir+"/..next"))
	rig.Must(v.t, os.Rename(v.dir+"/..next", v.dir+"/..data"))
}

func TestTokensRotateUnderLoadAndABadFileOpensNothing(t *testing.T) {
	t.Parallel()
	db, files := rig.NewDatabase(t).Seeded(0), volume{t, t.TempDir()}
	files.set(map[string]string{"api": "\ufeff# ours\r\nold-secret\r\n", "admin": "old-secret", "reserved": "root"})
	v := db.Serve("--checker", "postgres", "--api-token-file", files.dir+"/api", "--admin-token-file", files.dir+"/admin", "--reserved-file", files.dir+"/reserved")
	check, status := v.API+"/v1/check?name=admin", v.Admin+"/v1/status"
	var token atomic.Value
	token.Store("old-secret")
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 3 {
		clients.Go(func() {
			for wait.Sleep(ctx, 2*time.Millisecond) {
				if got, err := rig.Send(http.MethodGet, check, "", "Authorization", fmt.Sprint("Bearer ", token.Load())); got.Status != http.StatusOK {
					t.Errorf("got %+v, %v", got, err)
					return
				}
			}
		})
	}
	awaitBody := func(url, part string) {
		t.Helper()
		rig.Eventually(t, part, func() error {
			got := rig.Fetch(t, http.MethodGet, url, "", "Authorization", "Bearer new-secret")
			return rig.Expect(strings.Contains(got.Body, part), got)
		})
	}
	files.set(map[string]string{"api": "old-secret\nnew-secret\n", "admin": "new-secret", "reserved": "admin"})
	awaitBody(check, `"status":"reserved"`)
	token.Store("new-secret")
	files.set(map[string]string{"api": "new-secret\n", "admin": "new-secret", "reserved": "admin"})
	awaitHTTP(t, check, http.StatusUnauthorized, "Authorization", "Bearer old-secret")

	files.set(map[string]string{"api": " \n", "reserved": "# none"})
	rig.Must(t, v.Signal(syscall.SIGHUP))
	awaitBody(status, "stale_file")
	awaitBody(check, `"status":"reserved"`)
	for _, refused := range []string{"", "Bearer ", "Bearer # ours"} {
		awaitHTTP(t, check, http.StatusUnauthorized, "Authorization", refused)
		awaitHTTP(t, status, http.StatusUnauthorized, "Authorization", refused)
	}
	files.set(map[string]string{"api": "new-secret", "admin": "new-secret", "reserved": "root"})
	awaitBody(check, `"status":"available"`)
	awaitBody(status, `"warnings":[]`)
	if log := v.Log(); strings.Contains(log, "-secret") {
		t.Error(log)
	}
	db.Run("serve", "--api-token-file", file(t, "\n")).Want(2, "holds 0 tokens")
}

func TestATrustedBackendIsUnlimitedWhileBrowsersAreNot(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(formSQL)
	v := db.Serve("--config", documentedFile(t, "released_handles"), "--checker", "postgres", "--rate-limit", "0.01", "--trusted-token-file", file(t, "sesame"))
	awaitHTTP(t, v.API+"/v1/check?name=a@b.c&namespace=emails", http.StatusUnauthorized, "Authorization", "Bearer guess")
	v.Check("ann")
	awaitHTTP(t, v.API+"/v1/check?name=ann", http.StatusTooManyRequests, "Authorization", "Bearer guess")
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	_, err := withToken(v).CheckAll(ctx, rig.Names("a@b", 3000), client.Namespace("emails"))
	rig.Must(t, err)
}

func TestANodeShortOfMemoryFallsBackAndSaysSo(t *testing.T) {
	t.Parallel()
	fleet := rig.NewDatabase(t).Seeded(10).Fleet(rig.NewNATS(t).URL, 1, 1)
	worker, node := fleet.Workers[0], fleet.Nodes[0]
	limit := func(memory string) {
		node.Terminate()
		node.Env = []string{"GOMEMLIMIT=" + memory}
		node.Start()
	}
	worker.Command("rebuild", "--capacity", "20000000").Want(0) // 37 MiB
	limit("90MiB")
	worker.AwaitReport(1, "stale: too_large", "does not fit in this process's 90 MiB")
	node.Await("free", verdict.Available, verdict.Loading)

	// There is room for one filter, and not for two.
	limit("120MiB")
	node.CatchUp()
	fleet.DB.Do("TRUNCATE users; INSERT INTO users (username) VALUES ('after')")
	node.Holds("after")
}
