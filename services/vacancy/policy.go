package main

import (
	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/pkg/policy"
)

type policyFlags struct {
	NamePattern        string      `placeholder:"REGEXP" help:"Allow only names that match this in full."`
	MinLength          int         `placeholder:"N" help:"The fewest characters in a name. Default: 3 in Vacancy's own table, else 1."`
	MaxLength          int         `placeholder:"N" help:"The most characters in a name, up to 255. Default: 30 in Vacancy's own table, else the column's width."`
	Normalize          policy.Form `enum:"none,nfc,nfkc" default:"none" help:"The Unicode form in which an existing table stores names: ${enum}."`
	ReservedFile       string      `placeholder:"FILE" help:"Names that no one may have, in any case: one to a line, or a .csv, .tsv, .json or .ndjson file. * and ? are wildcards, and # starts a comment line."`
	ReservedField      string      `placeholder:"NAME" help:"The column or key of --reserved-file that holds the names."`
	ReservedLookalikes bool        `help:"Also reserve names that look like those, such as admin with a Cyrillic a."`
}

// namespace returns the one namespace of a deployment set up by flags.
func (f policyFlags) namespace(tables []namespace.Table) namespace.Config {
	return namespace.Config{
		Tables: tables, MinLength: f.MinLength, MaxLength: f.MaxLength, Pattern: f.NamePattern, Normalize: string(f.Normalize),
		ReservedFile: f.ReservedFile, ReservedField: f.ReservedField, Lookalikes: f.ReservedLookalikes,
	}
}
