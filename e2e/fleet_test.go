package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

func TestAStandbyTakesOverWithoutAScan(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(1000)
	fleet := db.Fleet(rig.NewNATS(t).URL, 2, 1)
	v := fleet.Nodes[0]
	v.AwaitReport(0, "worker-1  active", "worker-2  standby")

	fleet.Workers[0].Kill()
	db.Insert("meanwhile")
	v.Holds("meanwhile")
	status := v.AwaitStatus("the standby to be active", func(s admin.Status) bool { return s.Worker.ID == "worker-2" && s.Worker.Active })
	if status.Worker.Scans != 0 {
		t.Errorf("the takeover cost %d scans", status.Worker.Scans)
	}
}

func TestAProcessListensForAWholeRoundBeforeItSpeaksForTheFleet(t *testing.T) {
	t.Parallel()
	db, nats := rig.NewDatabase(t).Seeded(0), rig.NewNATS(t)
	began := time.Now()
	v := db.Serve("--checker", "postgres", "--nats-url", nats.URL)
	if v.Status(); time.Since(began) < bus.ReportEvery {
		t.Error("status answered straight after the start")
	}
	nats.Kill()
	began = time.Now()
	nats.Start()
	rig.Eventually(t, "a new connection", func() error { return rig.Expect(strings.Contains(v.Log(), `msg="connected to NATS"`), v.Log()) })
	if v.Status(); time.Since(began) < bus.ReportEvery {
		t.Error("status answered straight after reconnecting")
	}
}

func TestAStandbyOnAnotherNATSSaysSo(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	db.Serve().CatchUp()
	second := db.Serve()
	second.AwaitStatus("the mistake to be named", func(s admin.Status) bool { return strings.Contains(s.Summary, "the same --nats-url") })
	second.Await("free", verdict.Available, verdict.Loading)
}

func TestAClusterKeepsThreeCopies(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(1000)
	_, url := rig.NewNATSCluster(t)
	fleet := db.Fleet(url, 1, 2, "--nats-replicas", "3")
	for _, name := range []string{db.Name, "OBJ_" + db.Name, "KV_" + db.Name} {
		if replicas := rig.Stream(t, rig.JetStream(t, url), name).CachedInfo().Config.Replicas; replicas != 3 {
			t.Errorf("%s has %d replicas", name, replicas)
		}
	}
	db.Insert("clustered")
	fleet.Nodes[0].Command("rebuild").Want(0, "on 3 nodes")
	fleet.Nodes[1].Holds("clustered")
}

// selfSigned writes a certificate for 127.0.0.1 that is its own authority.
func selfSigned(t *testing.T) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certBytes, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	rig.Must(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(private)
	rig.Must(t, err)
	cert, key = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	rig.Must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certBytes}), 0o600))
	rig.Must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600))
	return cert, key
}

func TestNATSWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	cert, key := selfSigned(t)
	nats := rig.NewNATS(t, "--user", "vacancy", "--pass", "hunter2", "--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", cert)
	flags := []string{"--nats-url", nats.URL, "--nats-ca", cert, "--nats-cert", cert, "--nats-key", key, "--nats-user", "vacancy"}
	db.Serve(append(flags, "--nats-password", "hunter2")...).CatchUp()

	wrong := db.Serve(append(flags, "--nats-password", "hunter3")...)
	wrong.Await("free", verdict.Available, verdict.Loading)
	wrong.AwaitStatus("the refusal", func(s admin.Status) bool { return strings.Contains(strings.ToLower(s.Summary), "authorization") })
	if strings.Contains(wrong.Log(), "hunter3") {
		t.Error("the password was logged")
	}
}

func TestOtherProcessesCanJoinTheEmbeddedNATS(t *testing.T) {
	t.Parallel()
	db, address := rig.NewDatabase(t).Seeded(10), rig.Address(rig.Port(t))
	db.Serve("--nats-listen", address, "--nats-token", "secret")
	db.Serve("--roles", "api", "--nats-url", "nats://"+address, "--nats-token", "secret").CatchUp()
}

func TestAdminRoutesAreGuarded(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	open := db.Serve().CatchUp()
	guarded := db.Serve("--checker", "postgres", "--admin-token", "sesame")
	for _, c := range []struct {
		method, url string
		headers     []string
		want        int
	}{
		{"GET", guarded.Admin + "/v1/status", nil, http.StatusUnauthorized},
		{"POST", guarded.Admin + "/v1/rebuild", []string{"Authorization", "Bearer sesam"}, http.StatusUnauthorized},
		{"GET", guarded.Admin + "/v1/status", []string{"Authorization", "Bearer sesame"}, http.StatusOK},
		{"POST", open.Admin + "/v1/rebuild", []string{"Origin", "https://example.com"}, http.StatusForbidden},
		{"POST", open.Admin + "/v1/verify", []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		{"GET", open.Admin + "/v1/status", []string{"Host", "rebound.example.com"}, http.StatusForbidden},
		{"POST", open.Admin + "/v1/rebuild", []string{"Origin", open.Admin}, http.StatusAccepted},
	} {
		if got := rig.Fetch(t, c.method, c.url, "", c.headers...); got.Status != c.want {
			t.Errorf("%s %s with %q: got %+v, want %d", c.method, c.url, c.headers, got, c.want)
		}
	}
	guarded.Command("status").Want(2, "the admin token is missing or wrong")
	guarded.Command("rebuild", "--admin-token", "sesame").Want(2, "no worker is active")
	refusal(t, db, "--admin-listen", "0.0.0.0:0").Want(2, "--admin-token")
}
