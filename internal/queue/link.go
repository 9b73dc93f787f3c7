package queue

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS drops a client whose messages pile up, and they hold up its pings too. So
// the owner asks for little at a time, and gives that long to arrive.
const (
	pullBytes = 1 << 20 // more than any message of results
	pullFor   = 5 * time.Second
)

// pull asks for at most so many messages.
func pull(consumer jetstream.Consumer, messages int) (jetstream.MessageBatch, error) {
	return consumer.Fetch(messages, jetstream.FetchMaxBytes(pullBytes), jetstream.FetchMaxWait(pullFor))
}

// link is the connection to NATS as it was when a round or an inbox was opened.
type link struct {
	broker     Broker
	reconnects uint64
}

func (b Broker) link() link { return link{b, b.JetStream.Conn().Stats().Reconnects} }

// Disrupted reports whether the connection has been lost since. Messages and
// acks may have gone with it.
func (l link) Disrupted() bool {
	return !l.broker.Connected() || l.broker.link().reconnects != l.reconnects
}
