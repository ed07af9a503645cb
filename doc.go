// Package vacancy holds no code, only the tests that keep the module's layout.
// The command is in services/vacancy, and docs/architecture.md describes the
// rest.
package vacancy
