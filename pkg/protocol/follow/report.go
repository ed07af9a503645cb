package follow

import (
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Report describes the node's filter.
func (n *Node) Report(now proof.Instant) wire.NodeReport {
	report := wire.NodeReport{BoundMS: n.bound.Milliseconds(), Needs: wire.Needs{Refusal: n.refusal()}}
	r := n.serving.Load()
	var reading proof.Reading
	if r != nil {
		reading = r.reading(now, n.tokens)
		h, density := r.describe(), r.Filter.Measure()
		report.Generation, report.Names, report.Capacity, report.Bytes = h.Generation, h.Names, h.Capacity, h.Geometry.Bytes()
		report.Fill, report.ExpectedRate = density.Fill, density.FalsePositiveRate
	}
	if reading.State == proof.Proven {
		report.StalenessMS = new(proof.Milliseconds(reading.Age))
	}
	for _, f := range []*Replica{r, n.candidate} {
		if f != nil && !f.stopped() && (report.Cursor == 0 || f.Last().Seq < report.Cursor) {
			report.Cursor = f.Last().Seq
		}
	}
	report.Fresh = reading.Within(n.bound)
	switch {
	case report.Fresh:
	case n.announced != nil && n.announced.Header.Subject != n.subject:
		report.Reason = wire.WrongSubject
		report.Detail = wire.WrongSubjectFault(n.announced.Header.Subject, n.subject)
	case r != nil && r.fault != "":
		report.Reason, report.Detail = r.fault, r.fault.Fault(r.detail)
	case reading.State != proof.Loading:
		report.Reason = wire.Lagging
	case report.Refusal != nil:
		report.Reason, report.Detail = wire.Loading, wire.Loading.Fault(report.Refusal.Cause)
	default:
		report.Reason = wire.Loading
	}
	return report
}

func (n *Node) refusal() *wire.Refusal {
	a := n.announced
	if a == nil {
		return nil
	}
	if a.Header.Scan == n.condemned {
		return &wire.Refusal{Object: a.Object, Cause: wire.Damaged.Fault("").Cause}
	}
	// A later try that has proved itself since clears the record.
	if r := n.serving.Load(); r != nil && r.scan == a.Header.Scan && !r.stopped() && r.provenSince(n.failed.at) {
		return nil
	}
	if n.failed.Object == a.Object && n.failed.tries >= loadTries {
		return new(n.failed.Refusal)
	}
	return nil
}
