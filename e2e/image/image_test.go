// Package image_test runs the image that `make dist` made, with buildah and no engine. It needs Linux and root.
package image_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func TestTheImageServesAsItsOwnUserAndAgreesWithTheDockerfile(t *testing.T) {
	archives, _ := filepath.Glob("../../dist/*_image.tar")
	if len(archives) != 1 {
		t.Fatal("run `make image`, which makes the image first")
	}
	dir := t.TempDir()
	store := []string{"--storage-driver", "vfs", "--root", dir + "/root", "--runroot", dir + "/run"}
	buildah := func(args ...string) string {
		t.Helper()
		cmd := exec.Command("buildah", append(store, args...)...)
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		rig.Must(t, err)
		return strings.TrimSpace(string(out))
	}
	buildah("pull", "--quiet", "docker-archive:"+archives[0]+":vacancy:"+config.Version) // by manifest.json, as Docker's classic store does
	container := buildah("from", "--quiet", "--arch", runtime.GOARCH, "oci-archive:"+archives[0])

	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE users (id serial PRIMARY KEY, username text UNIQUE); INSERT INTO users (username) VALUES ('ann')")
	role, url := db.NewRole("REPLICATION")
	db.Do(fmt.Sprintf("ALTER TABLE users OWNER TO %s; GRANT CREATE ON DATABASE %s TO %[1]s", role, db.Name))
	public, admin := rig.Address(rig.Port(t)), rig.Address(rig.Port(t))
	run := func(command ...string) []string {
		return append(append(store[:len(store):len(store)], "run", "--isolation", "chroot", "--env", "VACANCY_DATABASE_URL="+url,
			"--env", "VACANCY_LISTEN="+public, "--env", "VACANCY_ADMIN_LISTEN="+admin, container, "vacancy"), command...)
	}
	healthy := func() error { return exec.Command("buildah", run("health")...).Run() }
	rig.Must(t, rig.Expect(healthy() != nil, "healthy before it has started"))
	buildah(run("init", "--output", "/data/vacancy.toml")[len(store):]...)
	v := &rig.Vacancy{API: "http://" + public, Admin: "http://" + admin}
	v.Process = rig.NewProcess(t, "buildah", run("serve", "--config", "/data/vacancy.toml", "--data-dir", "/data/nats", "--rest-below", "0"), healthy)
	v.Start()
	defer v.Terminate() // buildah passes SIGTERM on, whereas killing it would leave the server running
	v.Await("bob", verdict.Available, verdict.Absent)
	rig.Must(t, rig.Expect(v.Check("ann").Status == verdict.Taken, v.Check("ann")))
	root := buildah("mount", container)
	owner, err := exec.Command("stat", "-c", "%u", root+"/data/nats").Output()
	rig.Must(t, rig.Expect(err == nil && string(owner) == "65532\n", string(owner)))

	// The Dockerfile's last stage is built on that binary, since its first needs an image to be pulled.
	rig.Must(t, os.MkdirAll(dir+"/build/out/empty", 0o755))
	rig.Must(t, os.Link(root+"/usr/local/bin/vacancy", dir+"/build/out/vacancy"))
	dockerfile, err := os.ReadFile("../../deploy/Dockerfile")
	rig.Must(t, err)
	_, lastStage, _ := strings.Cut(string(dockerfile), "FROM scratch")
	rig.Must(t, os.WriteFile(dir+"/Dockerfile", []byte("FROM scratch AS build\nCOPY out /out\nFROM scratch"+lastStage), 0o600))
	buildah("bud", "--quiet", "--isolation", "chroot", "--format", "docker", "-f", dir+"/Dockerfile", "-t", "built", dir+"/build")
	var packed, built struct {
		OCIv1 struct {
			Config struct {
				User                 string
				Env, Entrypoint, Cmd []string
				ExposedPorts         map[string]any
			}
		}
	}
	rig.Must(t, json.Unmarshal([]byte(buildah("inspect", container)), &packed))
	rig.Must(t, json.Unmarshal([]byte(buildah("inspect", "--type", "image", "built")), &built))
	if !reflect.DeepEqual(packed, built) || packed.OCIv1.Config.User == "" {
		t.Errorf("the image has %+v, and the Dockerfile %+v", packed, built)
	}
}
