package bench

import "fmt"

// targets holds the results that a benchmark judges. The page gets only the
// figures, and the verdicts are for whoever runs it.
type targets struct{ figures, verdicts *table }

func newTargets() targets {
	return targets{figures: newTable("", "Measured"), verdicts: newTable("", "Measured", "Target", "Verdict")}
}

func (t targets) add(what, measured, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	t.figures.row(what, measured)
	t.verdicts.row(what, measured, target, verdict)
}

func (t targets) atLeast(what string, ratio, target float64) {
	t.add(what, times(ratio), fmt.Sprintf("at least %g×", target), ratio >= target)
}

func (t targets) atMost(what string, ratio, target float64) {
	t.add(what, times(ratio), fmt.Sprintf("at most %g×", target), ratio <= target)
}

func (t targets) print() { fmt.Println(t.verdicts.String()) }

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }
