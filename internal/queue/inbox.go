package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// collectFor is how long results pile up, so that one wait for the disk serves many.
	collectFor = 200 * time.Millisecond
	// Collect returns before that once it has so many bytes, or messages.
	collectSize     = 8 << 20
	collectMessages = 64
)

// Inbox is the owner's end of a queue's results.
type Inbox struct {
	connection
	puller  *puller
	backlog int
	group   group // reused, to save allocations

	// What has been collected since the last Ack:
	messages []jetstream.Msg
	objects  []string
}

// Inbox opens a queue's results anew, so that all that were never acked come at once.
func (b Broker) Inbox(ctx context.Context, queue string) (*Inbox, error) {
	connection := b.connection()
	stream, err := b.openResultsStream(ctx)
	if err != nil {
		return nil, err
	}
	if err := dropConsumer(ctx, stream, queue); err != nil {
		return nil, err
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Name: queue, FilterSubject: resultsPrefix + queue, AckWait: time.Minute, InactiveThreshold: time.Hour,
		// The stream itself records the acks. On disk, the consumer that was just dropped could still be writing to this one's files.
		MemoryStorage: true,
	})
	if err != nil {
		return nil, err
	}
	return &Inbox{connection: connection, puller: newPuller(consumer), backlog: int(consumer.CachedInfo().NumPending)}, nil
}

// Backlog is how many of the messages that were waiting when the inbox was opened are still to collect.
func (in *Inbox) Backlog() int { return in.backlog }

// Collect passes results to take for a moment, or until enough says so after a message of them.
func (in *Inbox) Collect(ctx context.Context, take func(context.Context, Result) error, enough func() bool) error {
	collecting, cancel := context.WithTimeout(context.WithoutCancel(ctx), collectFor)
	defer cancel()
	for count, size := 0, 0; count < collectMessages && size < collectSize && collecting.Err() == nil; count++ {
		msg, err := in.puller.next(collecting.Done())
		if msg == nil {
			return err
		}
		n, err := in.unpack(ctx, msg, take)
		if size += n; err != nil || enough() {
			return err
		}
	}
	return nil
}

// unpack passes on a message's results, and returns their size. Unless all were taken, it is never acked.
func (in *Inbox) unpack(ctx context.Context, msg jetstream.Msg, take func(context.Context, Result) error) (size int, err error) {
	meta, err := msg.Metadata()
	if err != nil {
		return 0, err
	}
	defer in.group.reset()
	if err := in.group.decode(msg.Data()); err != nil {
		return 0, err
	}
	var objects []string
	for _, stored := range in.group.Results {
		if stored.Object != "" {
			stored.Body, err = in.broker.bodies().get(ctx, stored.Object)
			if errors.Is(err, jetstream.ErrObjectNotFound) {
				continue // It was written before, or it is lost and a new round asks again.
			} else if err != nil {
				return 0, fmt.Errorf("read a large answer: %w", err)
			}
			objects = append(objects, stored.Object)
		}
		stored.At, size = meta.Timestamp, size+stored.Size()
		if err := take(ctx, stored.Result); err != nil {
			return 0, err
		}
	}
	in.messages, in.objects, in.backlog = append(in.messages, msg), append(in.objects, objects...), max(0, in.backlog-1)
	return size, nil
}

// Ack removes from NATS all that has been collected, once it is safe in the
// output. What it fails to remove comes again.
func (in *Inbox) Ack(ctx context.Context) {
	messages, objects := in.messages, in.objects
	in.messages, in.objects = nil, nil
	if len(messages) == 0 || !in.broker.Connected() {
		return
	}
	last := len(messages) - 1
	for _, msg := range messages[:last] {
		_ = msg.Ack()
	}
	// Confirmed, so that closing the inbox cannot overtake the acks.
	confirm, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = messages[last].DoubleAck(confirm)
	in.broker.bodies().delete(ctx, objects...)
}

// Close removes the inbox. Results that were not acked stay for the next one.
func (in *Inbox) Close(ctx context.Context) error {
	return in.broker.JetStream.DeleteConsumer(ctx, resultsStream, in.puller.consumer.CachedInfo().Name)
}
