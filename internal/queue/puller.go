package queue

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	pullBytes    = 1 << 20
	pullMessages = 64
	// pullFor lets a pull arrive over the slowest link: the client drops what comes later.
	pullFor = (pullBytes/slowestLink + 5) * time.Second
)

// puller reads a consumer about pullBytes at a time, since NATS drops a client
// whose messages pile up.
//
// It counts messages, by the size of the last ones. A pull's own limit on bytes
// would not do: a cluster says that it is reached before it sends the messages.
type puller struct {
	consumer jetstream.Consumer
	batch    jetstream.MessageBatch // the pull under way
	largest  int                    // of the recent messages; halved at each pull
}

func newPuller(consumer jetstream.Consumer) *puller {
	return &puller{consumer: consumer, largest: GroupSize}
}

// next returns no message if time is up first.
func (p *puller) next(timeUp <-chan struct{}) (jetstream.Msg, error) {
	for {
		if err := p.pull(); err != nil {
			return nil, err
		}
		select {
		case <-timeUp:
			return nil, nil
		case msg, open := <-p.batch.Messages():
			if open {
				p.largest = max(p.largest, len(msg.Data()))
				return msg, nil
			}
			err := p.batch.Error()
			if p.batch = nil; err != nil {
				return nil, err
			}
		}
	}
}

// pull asks for more, unless a pull is under way.
func (p *puller) pull() (err error) {
	if p.batch == nil {
		messages := max(1, pullBytes/p.largest)
		p.largest = max(p.largest/2, pullBytes/pullMessages)
		p.batch, err = p.consumer.Fetch(messages, jetstream.FetchMaxWait(pullFor))
	}
	return err
}
