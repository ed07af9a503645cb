// Package chart_test installs the Helm chart into a real API server, and stands in for
// the kubelet by running its containers as plain processes.
package chart_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// cluster is an API server, and a user's directory in which commands run.
type cluster struct {
	t   *testing.T
	dir string
	env []string
}

const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
	"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": "certs/apiserver.crt"}}],
	"users": [{"name": "test", "user": {"token": "sesame"}}],
	"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "signup"}}]}`

// The operator's own definitions are not used, so these accept any spec.
const definition = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
	"metadata": {"name": "%[2]ss.monitoring.coreos.com"},
	"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": "%[1]s", "plural": "%[2]ss"},
		"versions": [{"name": "v1", "served": true, "storage": true,
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

// newDirectory has no server, which linting and rendering do not need.
func newDirectory(t *testing.T) *cluster {
	dir := t.TempDir()
	deploy, err := filepath.Abs("../../deploy")
	rig.Must(t, err)
	rig.Must(t, os.Symlink(deploy, dir+"/deploy"))
	return &cluster{t: t, dir: dir, env: []string{"HOME=" + dir, "KUBECONFIG=" + dir + "/kubeconfig", "PATH=" + os.Getenv("PATH")}}
}

// newCluster has the namespace signup, at the restricted pod security level.
func newCluster(t *testing.T) *cluster {
	c := newDirectory(t)
	etcdPort, peer, port := rig.Port(t), "http://"+rig.Address(rig.Port(t)), rig.Port(t)
	etcd := "http://" + rig.Address(etcdPort)
	rig.NewProcess(t, "etcd", []string{
		"--data-dir", c.dir + "/etcd", "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}, rig.Listening(etcdPort)).Start()

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	rig.Must(t, err)
	c.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	c.write("tokens", "sesame,admin,admin,system:masters\n")
	c.write("kubeconfig", fmt.Sprintf(kubeconfig, rig.Address(port)))
	rig.NewProcess(t, "kube-apiserver", []string{
		"--etcd-servers", etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		fmt.Sprint("--secure-port=", port), "--cert-dir", c.dir + "/certs", "--token-auth-file", c.dir + "/tokens",
		"--service-account-issuer=test", "--service-account-key-file", c.dir + "/key", "--service-account-signing-key-file", c.dir + "/key",
		"--service-cluster-ip-range=10.0.0.0/24",
	}, func() error {
		_, err := c.try("kubectl get --raw /readyz")
		return err
	}).Start()

	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		c.write("definition.json", fmt.Sprintf(definition, kind, strings.ToLower(kind)))
		c.run("kubectl create -f definition.json")
	}
	c.run(`kubectl create namespace signup
		kubectl label namespace signup pod-security.kubernetes.io/enforce=restricted
		kubectl create serviceaccount default
		kubectl wait --for condition=established crd --all`)
	return c
}

func (c *cluster) write(name, text string) {
	rig.Must(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

// try runs a script. Its error holds what the script wrote to standard error.
func (c *cluster) try(script string) (string, error) {
	var complaint strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = c.dir, c.env, &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", script, err, out, &complaint)
	}
	return string(out), nil
}

func (c *cluster) run(script string) string {
	c.t.Helper()
	out, err := c.try(script)
	rig.Must(c.t, err)
	return out
}

func get[T any](c *cluster, object string) (v T) {
	c.t.Helper()
	rig.Must(c.t, json.Unmarshal([]byte(c.run("kubectl get -o json "+object)), &v))
	return v
}
