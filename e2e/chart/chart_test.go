package chart_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	manual   = "../../docs/operations.md"
	required = " --set image.repository=vacancy --set-string image.tag=1 --set nats.url=nats://nats:4222"
	optional = " --set detach.enabled=true,autoscaling.enabled=true,networkPolicy.enabled=true" +
		",serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true"
	jobDone = `{"status": {"succeeded": 1, "startTime": "2026-01-01T00:00:00Z", "completionTime": "2026-01-01T00:00:01Z",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`
)

func TestTheChartLintsAndRefusesBadValues(t *testing.T) {
	c := newDirectory(t)
	c.run("helm lint --strict deploy/helm/vacancy" + required + optional)
	for values, cause := range map[string]string{
		"image.repository=": "image.repository", "nats.url=": "nats.url", "api.replica=3": "replica", "worker.replicas=0": "worker",
		"nats.url=nats://ann:secret@nats": "nats", "secret.keys.adminToken=": "adminToken", "databaseURL=postgres://db": "databaseURL",
	} {
		_, err := c.try("helm template deploy/helm/vacancy" + required + " --set " + values)
		_, complaint, _ := strings.Cut(fmt.Sprint(err), "Error:")
		rig.Contains(t, complaint, cause)
	}
}

func TestEveryOptionIsAccepted(t *testing.T) {
	c := newCluster(t)
	_, err := c.try("kubectl run unrestricted --image=vacancy")
	rig.Contains(t, fmt.Sprint(err), "violates PodSecurity")

	name := strings.Repeat("n", 53)
	rig.Contains(t, c.run("helm install "+name+" deploy/helm/vacancy"+required), "leaves the publication")
	c.run("helm upgrade " + name + " deploy/helm/vacancy" + required + optional +
		" --set 'image.pullSecrets={pull},networkPolicy.egress[0].ports[0].port=5432,extraEnv[0].name=TZ,extraEnv[0].value=UTC'" +
		" --set secret.keys.natsURL=a,secret.keys.lookupURL=b,secret.keys.apiToken=c,secret.keys.natsCreds=d")
	rig.Contains(t, c.run("kubectl get -o name hpa,networkpolicy,servicemonitor,pdb"), "autoscaler", "networkpolicy", "servicemonitor", "-worker")
	kubelet{cluster: c}.admit("deployment/"+name[:40]+"-api", "api")

	rules, err := os.ReadFile("../../deploy/prometheus/alerts.yml")
	rig.Must(t, err)
	var installed struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	rig.Must(t, json.Unmarshal([]byte(c.run("kubectl get prometheusrule -o jsonpath='{.items[0].spec}'")), &installed))
	rig.Must(t, rig.Expect(len(installed.Groups[0].Rules) == strings.Count(string(rules), "- alert:"), installed))
	c.run(`kubectl get configmap -l grafana_dashboard -o jsonpath='{.items[0].data.vacancy\.json}' | cmp - deploy/grafana/dashboards/vacancy.json`)
}

func TestEveryCheckerAnswers(t *testing.T) {
	c, nats := newCluster(t), rig.NewNATS(t).URL
	for checker, reason := range map[string]verdict.Reason{"redis": verdict.Absent, "postgres": verdict.NoFilter} {
		db, name := rig.NewDatabase(t).Seeded(0), "vacancy-"+checker
		c.write("vacancy.toml", fmt.Sprintf("name = %q\nchecker = %q\n", db.Name, checker))
		c.run(fmt.Sprintf("kubectl create secret generic %s --from-literal='database-url=%s' --from-literal=admin-token=a --from-literal=redis-url=%s",
			name, db.URL, rig.NewRedis(t).URL))
		c.run("helm install " + name + " deploy/helm/vacancy" + required + " --set-file config=vacancy.toml --set api.drainSeconds=0" +
			" --set secret.keys.redisURL=redis-url,secret.name=" + name)
		k := kubelet{c, []string{"nats://nats:4222", nats}}
		workers := strings.Contains(c.run("kubectl get -o name deployment"), name+"-worker")
		if rig.Must(t, rig.Expect(workers == (checker != "postgres"), workers)); workers {
			k.start(name+"-worker", name+"-worker")
		}
		k.start(name+"-api", name+"-api").Await("free", verdict.Available, reason)
	}
}

func TestTheManualLeadsFromATableToAReleaseAndBack(t *testing.T) {
	db, c := rig.NewDatabase(t), newCluster(t)
	owner, ownerURL := db.NewRole("")
	role, url := db.NewRole("REPLICATION")
	db.Do(fmt.Sprintf(`CREATE TABLE users (id serial PRIMARY KEY, username text UNIQUE); INSERT INTO users (username) VALUES ('ann');
		ALTER TABLE users OWNER TO %s; GRANT CREATE ON DATABASE %s TO %[1]s; GRANT SELECT (username) ON users TO %[3]s`,
		owner, rig.Value[string](db, "SELECT current_database()"), role))
	// The hook has to find this name in the file.
	c.write("vacancy.toml", rig.Documented(t, manual, `column = "username"`)+`name = "signup"`+"\n"+`reserved-file = "reserved.txt"`)
	c.write("reserved.txt", "staff\n")
	rig.Run(t, "attach", "--config", c.dir+"/vacancy.toml", "--database-url", ownerURL).Want(0)
	c.env = append(c.env, "DATABASE_URL="+url, "ADMIN_TOKEN=open-up", "OWNER_URL="+ownerURL)
	rig.Contains(t, c.run(rig.Documented(t, manual, "helm install")), "`helm uninstall` removes both")
	c.run(`helm upgrade vacancy deploy/helm/vacancy --reuse-values --set-file 'files.reserved\.txt=reserved.txt' --set api.drainSeconds=1`)

	k := kubelet{c, []string{"nats://nats:4222", rig.NewNATS(t).URL}}
	pods := []*rig.Vacancy{
		k.start("vacancy-api", "api-1"), k.start("vacancy-api", "api-2"), k.start("vacancy-worker", "worker-1"), k.start("vacancy-worker", "worker-2"),
	}
	db.Insert("bob")
	for _, api := range pods[:2] {
		api.Await("free", verdict.Available, verdict.Absent)
		api.Holds("ann", "bob")
		rig.Must(t, rig.Expect(api.Check("staff").Status == verdict.Reserved, api.Check("staff")))
	}
	rig.Eventually(t, "a healthy fleet", func() error {
		status := pods[3].Command("status", "--admin-token", "open-up")
		return rig.Expect(status.Code == 0 && strings.Contains(status.Stdout, "api-2"), status)
	})

	uninstalled := make(chan error, 1)
	go func() {
		_, err := c.try("helm uninstall vacancy --timeout 1m")
		uninstalled <- err
	}()
	c.run("kubectl wait --for create job/vacancy-detach")
	job := k.admit("job/vacancy-detach", "detach")
	detach := func() (err error) {
		for _, container := range job.Containers {
			args, env, _ := k.command("detach", job, container)
			cmd := exec.Command(rig.Binary(t), args...)
			cmd.Env = env
			if out, failed := cmd.CombinedOutput(); failed != nil {
				err = errors.Join(err, fmt.Errorf("%w: %s", failed, out))
			}
		}
		return err
	}
	rig.Contains(t, fmt.Sprint(detach()), "stop every Vacancy worker")
	for _, pod := range pods {
		pod.Terminate()
	}
	rig.Eventually(t, "the hook to succeed", detach)
	_, err := c.try("kubectl patch job/vacancy-detach --subresource status --type merge -p '" + jobDone + "'")
	rig.Must(t, cmp.Or(err, <-uninstalled))
	if left := rig.Value[int](db, "SELECT (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_publication)"); left != 0 {
		t.Errorf("%d slots and publications are left", left)
	}
	if left := c.run("kubectl get -o name deployment,service,configmap,job,pdb"); left != "" {
		t.Errorf("these are left:\n%s", left)
	}
}
