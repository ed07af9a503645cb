package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// A request for a round of Sync is a Token of its caller's sender and a random number. An acknowledgement has the node's sender, and that number.

// RequestSync asks every node, this process's too, to set a mark.
func (b *Bus) RequestSync(request wire.Token) { send(b, "sync", request) }

// OnSync calls handle with each request until ctx ends.
func (b *Bus) OnSync(ctx context.Context, handle func(wire.Token)) error {
	return listen(ctx, b, "sync", func(t wire.Token, _ *nats.Msg) { handle(t) })
}

// AcknowledgeSync answers a request.
func (b *Bus) AcknowledgeSync(request wire.Token, sender uint64) {
	send(b, syncedTopic(request.Sender), wire.Token{Sender: sender, Nonce: request.Nonce})
}

// OnSynced calls handle with each acknowledgement of a caller's requests until ctx ends.
func (b *Bus) OnSynced(ctx context.Context, caller uint64, handle func(wire.Token)) error {
	return listen(ctx, b, syncedTopic(caller), func(t wire.Token, _ *nats.Msg) { handle(t) })
}

func syncedTopic(caller uint64) string { return fmt.Sprintf("synced.%x", caller) }

// SendUrgentToken is SendToken, for a token that a Sync is waiting for.
func (b *Bus) SendUrgentToken(t wire.Token) { send(b, "urgent", t) }

// OnUrgentToken calls handle with each such token until ctx ends.
func (b *Bus) OnUrgentToken(ctx context.Context, handle func(wire.Token)) error {
	return listen(ctx, b, "urgent", func(t wire.Token, _ *nats.Msg) { handle(t) })
}
