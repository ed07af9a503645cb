// Package patroni_test runs Vacancy beside a real Patroni, with the settings that the manual gives.
package patroni_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/dev/servers"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// The manual's settings name this database and slot.
const database, slot = "app", "vacancy"

// memberConfig is one member's own file. Its last value is the configuration that the cluster starts with.
const memberConfig = `
scope: test
name: %[1]s
etcd3: {host: "%[2]s"}
restapi: {listen: "%[3]s", connect_address: "%[3]s"}
postgresql:
  listen: "%[4]s"
  connect_address: "%[4]s"
  bin_dir: %[5]s
  data_dir: %[6]s/data
  pgpass: %[6]s/patroni.pgpass
  authentication:
    superuser: {username: postgres, password: %[7]s}
    replication: {username: replicator, password: %[7]s}
  parameters: {unix_socket_directories: "", fsync: "off"}
  pg_hba: [host all all 127.0.0.1/32 scram-sha-256, host replication all 127.0.0.1/32 scram-sha-256]
  basebackup: [{checkpoint: fast}]
watchdog: {mode: "off"}
bootstrap:
  initdb: [{encoding: UTF8}, {locale: C}, data-checksums, no-sync]
  dcs: %[8]s
`

// member is a Patroni, and the Postgres that it runs.
type member struct {
	*rig.Process
	t         *testing.T
	name, api string
	db        *rig.Database
}

// cluster is two members on one etcd.
type cluster struct {
	t                *testing.T
	primary, standby *member
	// db has a URL that lists both members, and leads to whichever is the primary.
	db *rig.Database
}

// newCluster starts a cluster with the given dynamic configuration, and Vacancy's own table.
func newCluster(t *testing.T, settings map[string]any) *cluster {
	etcd, password := startEtcd(t), rand.Text()
	c := &cluster{t: t, primary: startMember(t, "one", etcd, password, settings)}
	c.primary.awaitRole("primary")
	rig.Connect(t, c.primary.db.Cluster, "postgres").Do("CREATE DATABASE " + database)
	c.standby = startMember(t, "two", etcd, password, settings)
	c.awaitStandby()

	both := *c.primary.db
	both.Name, both.URL = slot, both.URLWith(c.standby.db)+"&target_session_attrs=read-write"
	var err error
	both.Pool, err = pgxpool.New(t.Context(), both.URL)
	rig.Must(t, err)
	t.Cleanup(both.Close)
	c.db = both.Seeded(1000)
	return c
}

func startEtcd(t *testing.T) (address string) {
	address = rig.Address(rig.Port(t))
	clients, peers := "http://"+address, "http://"+rig.Address(rig.Port(t))
	rig.NewProcess(t, "etcd", []string{
		"--data-dir", filepath.Join(t.TempDir(), "etcd"), "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
	}, func() error { return succeeds(rig.Send(http.MethodGet, clients+"/health", "")) }).Start()
	return address
}

func succeeds(response rig.Response, err error) error {
	if err == nil && response.Status != http.StatusOK {
		return rig.Refusal(response)
	}
	return err
}

func startMember(t *testing.T, name, etcd, password string, settings map[string]any) *member {
	// Another user may have to reach this directory, and cannot enter those of t.TempDir.
	dir, err := os.MkdirTemp("", "vacancy-patroni-")
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, os.RemoveAll(dir)) })
	postgres := &servers.Postgres{Bin: os.Getenv("VACANCY_POSTGRES_BIN"), Dir: dir, Port: rig.Port(t)}
	if postgres.Bin == "" {
		postgres.Bin, err = servers.FindPostgres(t.Context(), "")
		rig.Must(t, err)
	}
	dynamic, err := json.Marshal(settings)
	rig.Must(t, err)
	apiPort, file := rig.Port(t), filepath.Join(dir, "patroni.yml")
	config := fmt.Sprintf(memberConfig, name, etcd, rig.Address(apiPort), rig.Address(postgres.Port), postgres.Bin, dir, password, dynamic)
	rig.Must(t, os.WriteFile(file, []byte(config), 0o644))
	rig.Must(t, os.WriteFile(postgres.Passfile(), []byte("127.0.0.1:*:*:postgres:"+password+"\n"), 0o600))

	m := &member{t: t, name: name, api: "http://" + rig.Address(apiPort), db: rig.Connect(t, postgres, database)}
	command := append(asOrdinaryUser(t, dir), "env", "--chdir", dir, "patroni", file)
	m.Process = rig.NewProcess(t, command[0], command[1:], rig.Listening(apiPort))
	m.Start()
	t.Cleanup(m.crash)
	return m
}

// asOrdinaryUser returns what root must put before a command that runs Postgres, and gives that user dir.
func asOrdinaryUser(t *testing.T, dir string) []string {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("nobody")
	rig.Must(t, err)
	uid, err := strconv.Atoi(account.Uid)
	rig.Must(t, err)
	rig.Must(t, os.Chown(dir, uid, -1))
	return []string{"setpriv", "--reuid", account.Uid, "--regid", account.Gid, "--clear-groups", "--pdeathsig", "keep", "env", "HOME=" + dir}
}

// crash ends Patroni and its Postgres with no goodbye, as the loss of their machine would.
func (m *member) crash() {
	m.Kill()
	lock := filepath.Join(m.db.Cluster.Data(), "postmaster.pid")
	text, err := os.ReadFile(lock)
	if os.IsNotExist(err) {
		return
	}
	rig.Must(m.t, err)
	first, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(first)
	rig.Must(m.t, err)
	// A negative number is that of a single-user backend, which ends by itself.
	if pid > 0 {
		rig.Must(m.t, syscall.Kill(pid, syscall.SIGQUIT))
	}
	rig.Eventually(m.t, "Postgres to end", func() error {
		_, err := os.Stat(lock)
		return rig.Expect(os.IsNotExist(err), err)
	})
}

// awaitRole waits until Patroni calls the member a "primary" or a "replica".
func (m *member) awaitRole(role string) {
	m.t.Helper()
	rig.Eventually(m.t, m.name+" to be a "+role, func() error { return succeeds(rig.Send(http.MethodGet, m.api+"/"+role, "")) })
}

func (m *member) address() string { return rig.Address(m.db.Cluster.Port) }

// awaitSlot waits until the member has Vacancy's slot, or until it has not.
func (m *member) awaitSlot(exists bool) {
	m.t.Helper()
	m.db.Await(fmt.Sprintf("whether %s has the slot to be %t", m.name, exists),
		"SELECT $2 = EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)", slot, exists)
}

// awaitStandby waits until the standby has replayed all that the primary has now.
func (c *cluster) awaitStandby() {
	c.t.Helper()
	c.primary.db.Await("the standby to stream",
		"SELECT EXISTS (SELECT FROM pg_stat_replication WHERE application_name = $1 AND state = 'streaming')", c.standby.name)
	c.primary.db.AwaitReplay(c.standby.db)
	c.standby.awaitRole("replica")
}

// switchOver has Patroni swap the members' roles.
func (c *cluster) switchOver() {
	c.t.Helper()
	body := fmt.Sprintf(`{"leader": %q, "candidate": %q}`, c.primary.name, c.standby.name)
	// Patroni refuses until the standby has told etcd that it is running.
	rig.Eventually(c.t, "Patroni to accept a switchover", func() error {
		response, err := rig.Send(http.MethodPost, c.primary.api+"/switchover", body)
		if err != nil {
			return err
		}
		return rig.Expect(response.Status != http.StatusPreconditionFailed, response)
	})
	c.awaitPromotion()
}

func (c *cluster) awaitPromotion() {
	c.t.Helper()
	c.primary, c.standby = c.standby, c.primary
	c.primary.awaitRole("primary")
}

// configure changes the dynamic configuration, as `patronictl edit-config` does.
func (c *cluster) configure(patch string) {
	c.t.Helper()
	rig.Must(c.t, succeeds(rig.Send(http.MethodPatch, c.primary.api+"/config", patch)))
}
