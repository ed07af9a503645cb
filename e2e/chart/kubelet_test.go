package chart_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/vacancy/vacancy/internal/rig"
)

type probe struct{ HTTPGet struct{ Path, Port string } }

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef *struct{ Name, Key string }
			FieldRef     *struct{ FieldPath string }
		}
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                  []struct{ Name, MountPath string }
	LivenessProbe, ReadinessProbe probe
}

type podSpec struct {
	Containers []container
	Volumes    []struct {
		Name      string
		ConfigMap *struct{ Name string }
		Secret    *struct {
			SecretName string
			Items      []struct{ Key, Path string }
		}
	}
}

// kubelet turns pods into processes. Its stand-ins are pairs of an address in the
// chart's values and one that exists.
type kubelet struct {
	*cluster
	standIns []string
}

// admit creates a pod of a Deployment or Job, as its controller would.
func (k kubelet) admit(owner, name string) podSpec {
	spec := get[struct {
		Spec struct {
			Template struct{ Spec json.RawMessage }
		}
	}](k.cluster, owner).Spec.Template.Spec
	k.write("pod.json", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": %s}`, name, spec))
	k.run("kubectl create -f pod.json")
	return get[struct{ Spec podSpec }](k.cluster, "pod/"+name).Spec
}

func (k kubelet) secret(name, key string) []byte {
	value, ok := get[struct{ Data map[string][]byte }](k.cluster, "secret/"+name).Data[key]
	rig.Must(k.t, rig.Expect(ok, "no key "+key))
	return value
}

// mount writes a pod's volumes, each into a directory of its name.
func (k kubelet) mount(pod podSpec) (root string) {
	root = k.t.TempDir()
	for _, volume := range pod.Volumes {
		write := func(name string, data []byte) {
			rig.Must(k.t, os.MkdirAll(filepath.Join(root, volume.Name), 0o700))
			rig.Must(k.t, os.WriteFile(filepath.Join(root, volume.Name, name), data, 0o400))
		}
		if volume.ConfigMap != nil {
			for name, text := range get[struct{ Data map[string]string }](k.cluster, "configmap/"+volume.ConfigMap.Name).Data {
				write(name, []byte(text))
			}
			continue
		}
		for _, item := range volume.Secret.Items {
			write(item.Path, k.secret(volume.Secret.SecretName, item.Key))
		}
	}
	return root
}

// command returns a container's arguments and variables, and its ports' addresses by name.
func (k kubelet) command(name string, pod podSpec, c container) (args, env []string, urls map[string]string) {
	pairs, root, urls := k.standIns, k.mount(pod), map[string]string{}
	for _, mount := range c.VolumeMounts {
		pairs = append(pairs, mount.MountPath, filepath.Join(root, mount.Name))
	}
	for _, port := range c.Ports {
		address := rig.Address(rig.Port(k.t))
		pairs, urls[port.Name] = append(pairs, fmt.Sprint("=:", port.ContainerPort), "="+address), "http://"+address
	}
	rewrite := strings.NewReplacer(pairs...)
	for _, arg := range c.Args {
		args = append(args, rewrite.Replace(arg))
	}
	// The container can write nowhere.
	env = []string{"TMPDIR=/nonexistent", "HOME=/nonexistent"}
	for _, variable := range c.Env {
		value := rewrite.Replace(variable.Value)
		if from := variable.ValueFrom.SecretKeyRef; from != nil {
			value = string(k.secret(from.Name, from.Key))
		} else if from := variable.ValueFrom.FieldRef; from != nil && from.FieldPath == "metadata.name" {
			value = name
		}
		env = append(env, variable.Name+"="+value)
	}
	return args, env, urls
}

// start runs a pod of a Deployment, and waits until both of its probes pass.
func (k kubelet) start(deployment, name string) *rig.Vacancy {
	pod := k.admit("deployment/"+deployment, name)
	c := pod.Containers[0]
	args, env, urls := k.command(name, pod, c)
	ask := func(p probe) error {
		got, err := rig.Send(http.MethodGet, urls[p.HTTPGet.Port]+p.HTTPGet.Path, "")
		return cmp.Or(err, rig.Expect(got.Status == http.StatusOK, got))
	}
	v := &rig.Vacancy{API: urls["http"], Admin: urls["admin"]}
	v.Process = rig.NewProcess(k.t, rig.Binary(k.t), args, func() error { return cmp.Or(ask(c.LivenessProbe), ask(c.ReadinessProbe)) })
	v.Env = env
	v.Start()
	return v
}
