package rig

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
)

// imitated ends each new name of a Traffic that has Imitations. guessable stands for it with a Cyrillic s. No guess at
// unguessable has the stored name's capitals, so only a directory finds that.
const imitated, guessable, unguessable = ".sToRed", ".\u0455ToRed", ".st0red"

var undoImitation = strings.NewReplacer(guessable, imitated, unguessable, imitated)

func (tr *Traffic) askImitations(ctx context.Context) {
	const pause, few = 100 * time.Millisecond, 2
	for turn := 0; wait.Sleep(ctx, pause); turn++ {
		names := slices.DeleteFunc(tr.pick(), func(name string) bool { return !strings.HasSuffix(name, imitated) })
		_ = tr.Imitate(tr.Nodes[turn%len(tr.Nodes)], names[:min(few, len(names))]) // it is in the tally
	}
}

// Imitate asks a node about imitations of some of NewName's names, and judges its answers.
func (tr *Traffic) Imitate(node Asker, names []string) error {
	var asked []string
	for _, name := range names {
		asked = append(asked, strings.Replace(name, imitated, guessable, 1))
		if !tr.Unspelled.Load() {
			asked = append(asked, strings.Replace(name, imitated, unguessable, 1))
		}
	}
	if len(asked) == 0 {
		return nil
	}
	return tr.askWith(node, asked, tr.Imitations)
}

// excused reports whether an answer may miss an imitation, since it came with no proof.
func excused(name string, r verdict.Result) bool {
	return strings.HasSuffix(name, unguessable) && r.Reason != verdict.Absent && r.Reason != verdict.Maybe
}
