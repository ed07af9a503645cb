// Pack writes Vacancy's image as an OCI layout, with no engine and no base image. deploy/Dockerfile describes the same one.
//
//	pack LAYOUT-DIRECTORY ARCH=DIRECTORY...
//
// Each DIRECTORY holds that architecture's static binary, and the licences that go with it.
package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vacancy/vacancy/pkg/config"
)

const user = 65532

func main() {
	if err := pack(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal("pack the image: ", err)
	}
}

func pack(to string, platforms []string) error {
	var all v1.ImageIndex = empty.Index
	var classic tarball.Manifest
	for _, platform := range platforms {
		arch, dir, _ := strings.Cut(platform, "=")
		image, err := imageOf(arch, dir)
		if err != nil {
			return err
		}
		described, err := describeForDocker(image, arch, len(classic) == 0)
		if err != nil {
			return err
		}
		classic = append(classic, described)
		all = mutate.AppendManifests(all, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	// The layout's own index names the one that lists the platforms.
	named := v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": "vacancy"}}
	named.Annotations["io.containerd.image.name"] = "docker.io/library/vacancy:" + config.Version
	written, err := layout.Write(to, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: all, Descriptor: named}))
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(classic)
	return errors.Join(err, written.WriteFile("manifest.json", manifest, 0o644))
}

// describeForDocker returns an entry for Docker's classic store, which has one platform to a tag. The first gets the plain one.
func describeForDocker(image v1.Image, arch string, first bool) (d tarball.Descriptor, _ error) {
	manifest, err := image.Manifest()
	if err != nil {
		return d, err
	}
	path := func(blob v1.Descriptor) string { return "blobs/" + blob.Digest.Algorithm + "/" + blob.Digest.Hex }
	d = tarball.Descriptor{Config: path(manifest.Config), RepoTags: []string{"vacancy:" + config.Version + "-" + arch}}
	if first {
		d.RepoTags = append(d.RepoTags, "vacancy:"+config.Version)
	}
	for _, layer := range manifest.Layers {
		d.Layers = append(d.Layers, path(layer))
	}
	return d, nil
}

func imageOf(arch, dir string) (v1.Image, error) {
	files, err := rootOf(dir)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		User:         "65532:65532",
		Env:          []string{"PATH=/usr/local/bin", "VACANCY_LISTEN=0.0.0.0:8080"},
		ExposedPorts: map[string]struct{}{"8080/tcp": {}, "8081/tcp": {}},
		Healthcheck:  &v1.HealthConfig{Test: []string{"CMD", "vacancy", "health"}},
		Entrypoint:   []string{"vacancy"},
		Cmd:          []string{"serve"},
	}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// rootOf returns the image's files as a tar archive.
func rootOf(dir string) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	var err error
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		headerErr := w.WriteHeader(&header)
		_, writeErr := w.Write(content)
		err = errors.Join(err, headerErr, writeErr)
	}
	for _, own := range []string{"data/", "tmp/"} {
		add(tar.Header{Name: own, Typeflag: tar.TypeDir, Mode: 0o755, Uid: user, Gid: user}, nil)
	}
	walkErr := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		header := tar.Header{Name: "usr/share/doc/vacancy/" + name, Mode: 0o644}
		switch {
		case err != nil || entry.IsDir():
			return err
		case name == "vacancy":
			header = tar.Header{Name: "usr/local/bin/vacancy", Mode: 0o755}
		case name != "LICENSE" && !strings.HasPrefix(name, "third-party/"):
			return nil
		}
		content, err := os.ReadFile(path)
		add(header, content)
		return err
	})
	err = errors.Join(err, walkErr, w.Close())
	return archive.Bytes(), err
}
