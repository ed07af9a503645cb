// Package migrations embeds the schema of Vacancy's own users table.
package migrations

import "embed"

// Files holds the goose migrations.
//
//go:embed *.sql
var Files embed.FS
