package standby

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// SendWithoutDeadline is Send for a test that holds the transaction open for as long as it likes.
func (s *Server) SendWithoutDeadline(ctx context.Context, statements *pgx.Batch) error {
	seen, err := s.transact(ctx, s.settings, statements.QueuedQueries)
	if err != nil {
		return err
	}
	_, err = s.judge(seen)
	return err
}
