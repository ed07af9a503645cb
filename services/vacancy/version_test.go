package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/vacancy/vacancy/pkg/config"
)

func TestEverythingHasTheChangelogsVersion(t *testing.T) {
	for file, pattern := range map[string]string{
		"CHANGELOG.md":                       `(?m)^## (.*)`,
		"deploy/helm/vacancy/Chart.yaml":     `(?m)^version: (.*)`,
		"integrations/node/package.json":     `"version": "(.*)"`,
		"integrations/python/pyproject.toml": `(?m)^version = "(.*)"`,
	} {
		text, err := os.ReadFile("../../" + file)
		if found := regexp.MustCompile(pattern).FindSubmatch(text); found == nil || string(found[1]) != config.Version {
			t.Errorf("%s has %q, and the binary %s: %v", file, found, config.Version, err)
		}
	}
}
