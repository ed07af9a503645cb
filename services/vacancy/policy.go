package main

import (
	"errors"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/namelist"
	"github.com/vacancy/vacancy/pkg/policy"
)

type policyFlags struct {
	NamePattern   string      `placeholder:"REGEXP" help:"Allow only names that match this in full."`
	MinLength     int         `placeholder:"N" help:"The fewest characters in a name. Default: 3 in Vacancy's own table, else 1."`
	MaxLength     int         `placeholder:"N" help:"The most characters in a name, up to 255. Default: 30 in Vacancy's own table, else the column's width."`
	Normalize     policy.Form `enum:"none,nfc,nfkc" default:"none" help:"The Unicode form in which an existing table stores names: ${enum}."`
	ReservedFile  string      `placeholder:"FILE" help:"Names that no one may have, in any case: one to a line, or a .csv, .tsv or .json file. * and ? are wildcards, and # starts a comment line."`
	ReservedField string      `placeholder:"NAME" help:"The column or key of --reserved-file that holds the names."`
}

func (f policyFlags) policy(own bool) (*policy.Policy, error) {
	config := policy.Config{Own: own, MinLength: f.MinLength, MaxLength: f.MaxLength, Pattern: f.NamePattern, Form: f.Normalize}
	if f.ReservedFile != "" {
		var err error
		if config.Reserved, err = namelist.ReadReserved(f.ReservedFile, f.ReservedField); err != nil {
			return nil, err
		}
	} else if f.ReservedField != "" {
		return nil, hint.With(errors.New("--reserved-field describes a file"), "name it with --reserved-file")
	}
	return policy.New(config)
}
