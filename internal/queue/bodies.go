package queue

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Bodies that are too large for a message of results wait in an object store.
// NATS's specification of those, ADR-20, gives the stream and the chunks' subjects.
const (
	bodiesBucket = "sluice_bodies"
	bodiesStream = "OBJ_" + bodiesBucket
	chunksPrefix = "$O." + bodiesBucket + ".C."
)

func (b Broker) bodies(ctx context.Context) (jetstream.ObjectStore, error) {
	store, err := b.JetStream.ObjectStore(ctx, bodiesBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return b.JetStream.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bodiesBucket, TTL: retention, Replicas: b.Replicas})
	}
	return store, err
}

func (b Broker) putBody(ctx context.Context, queue string, body []byte) (name string, err error) {
	store, err := b.bodies(ctx)
	if err != nil {
		return "", err
	}
	name = queue + "/" + rand.Text()
	_, err = store.PutBytes(ctx, name, body)
	return name, err
}

// body pulls an object's chunks. The client's own read has NATS push up to
// 32 MiB ahead, which a slow link does not survive.
func (b Broker) body(ctx context.Context, name string) ([]byte, error) {
	store, err := b.bodies(ctx)
	if err != nil {
		return nil, err
	}
	info, err := store.GetInfo(ctx, name)
	if err != nil {
		return nil, err
	}
	chunks, err := b.JetStream.CreateConsumer(ctx, bodiesStream, jetstream.ConsumerConfig{
		FilterSubject: chunksPrefix + info.NUID, AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return nil, err
	}
	body, err := appendAll(ctx, make([]byte, 0, info.Size), chunks)
	if err != nil {
		return nil, err
	}
	_ = b.JetStream.DeleteConsumer(ctx, bodiesStream, chunks.CachedInfo().Name) // or it expires
	digest := sha256.New()
	if digest.Write(body); jetstream.GetObjectDigestValue(digest) != info.Digest {
		return nil, jetstream.ErrDigestMismatch
	}
	return body, nil
}

// appendAll appends the messages that were waiting for a new consumer.
func appendAll(ctx context.Context, body []byte, chunks jetstream.Consumer) ([]byte, error) {
	for left := int(chunks.CachedInfo().NumPending); left > 0; {
		batch, err := pull(chunks, left)
		if err != nil {
			return nil, err
		}
		before := left
		for msg := range batch.Messages() {
			body, left = append(body, msg.Data()...), left-1
		}
		if err := errors.Join(batch.Error(), ctx.Err()); err != nil {
			return nil, err
		}
		if left == before {
			return nil, errors.New("the rest of it did not come")
		}
	}
	return body, nil
}

// deleteBodies does what it can: the rest expire.
func (b Broker) deleteBodies(ctx context.Context, names []string) {
	if len(names) == 0 {
		return
	}
	if store, err := b.bodies(ctx); err == nil {
		for _, name := range names {
			_ = store.Delete(ctx, name)
		}
	}
}
