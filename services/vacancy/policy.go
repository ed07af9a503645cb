package main

import (
	"github.com/vacancy/vacancy/pkg/policy"
)

type policyFlags struct {
	NamePattern string `placeholder:"REGEXP" help:"Allow only names that match this in full."`
	MinLength   int    `placeholder:"N" help:"The fewest characters in a name. Default: 3 in Vacancy's own table, else 1."`
	MaxLength   int    `placeholder:"N" help:"The most characters in a name, up to 255. Default: 30 in Vacancy's own table, else 255."`
}

func (f policyFlags) policy(own bool) (*policy.Policy, error) {
	return policy.New(policy.Config{Own: own, MinLength: f.MinLength, MaxLength: f.MaxLength, Pattern: f.NamePattern})
}
