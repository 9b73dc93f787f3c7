package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"

	"github.com/sluice/sluice/producer"
)

// Answers are read ahead in groups of at most this many, or of about this size.
const (
	readAheadAnswers = 16384
	readAheadBytes   = 16 << 20
)

// keptFrames is how many decoded frames Read keeps.
const keptFrames = 32

// Read returns the stored answer of an item that is OK. Of a pack it reads one frame.
func (f *Folder) Read(ctx context.Context, key string) ([]byte, error) {
	r := f.index.find(key)
	if r == nil || !r.ok() {
		symbol, _ := producer.SplitItemKey(key)
		return nil, f.failure("read", fmt.Errorf("it holds no data for %q", symbol))
	}
	b, own, err := f.locate(ctx, *r)
	if err != nil {
		return nil, f.failure("read", err)
	}
	data, kept := f.decoded[b.frame]
	if !kept {
		if data, err = f.readBlock(ctx, b); err != nil || own.frame == nil {
			return data, f.failure("read", err)
		}
		if len(f.decoded) == keptFrames || len(data) > 2*frameBytes {
			clear(f.decoded)
		}
		f.decoded[b.frame] = data
	}
	body, err := own.cutFrom(data)
	return bytes.Clone(body), f.failure("read", err)
}

// Answers yields the OK answers in the manifest's order, and stops after an error.
func (f *Folder) Answers(ctx context.Context) iter.Seq2[producer.Answer, error] {
	return func(yield func(producer.Answer, error) bool) {
		for group := range groups(f.index.records, record.ok) {
			bodies, err := f.readBodies(ctx, group)
			if err != nil {
				yield(producer.Answer{}, f.failure("read", err))
				return
			}
			for i, r := range group {
				if !yield(producer.Answer{Entry: r.entry(), Body: bodies[i]}, nil) {
					return
				}
			}
		}
	}
}

// groups yields the wanted records, as many at a time as are read ahead.
func groups(records []record, wanted func(record) bool) iter.Seq[[]*record] {
	return func(yield func([]*record) bool) {
		var group []*record
		size := int64(0)
		for i, r := range records {
			if wanted(r) {
				group, size = append(group, &records[i]), size+r.size
			}
			if full := len(group) == readAheadAnswers || size >= readAheadBytes; full || i == len(records)-1 && group != nil {
				if !yield(group) {
					return
				}
				group, size = nil, 0
			}
		}
	}
}

// block is what one read brings: a loose answer, or a frame with many answers.
type block struct {
	frame  // its pack is the path, from the output's root, of the pack or of the loose answer
	packed bool
}

// locate returns the block that holds an answer, and its record in the folder that stores it.
func (f *Folder) locate(ctx context.Context, r record) (block, record, error) {
	if r.storedIn != nil {
		if f.holders[*r.storedIn] == nil {
			if err := f.openNewHolders(ctx); err != nil {
				return block{}, r, err
			}
		}
		holder := f.holders[*r.storedIn]
		own := holder.held(r)
		if own == nil {
			return block{}, r, changedError(path.Join(holder.dir, r.file()))
		}
		f, r = holder, *own
	}
	if r.frame == nil {
		return block{frame: frame{pack: f.dir + "/" + r.file(), size: r.size}}, r, nil
	}
	return block{frame{f.dir + "/" + r.frame.pack, r.frame.start, r.frame.size}, true}, r, nil
}

// readBodies reads each block that the records need once.
func (f *Folder) readBodies(ctx context.Context, records []*record) ([][]byte, error) {
	var blocks []block
	members, own := map[block][]int{}, make([]record, len(records))
	for i, r := range records {
		b, stored, err := f.locate(ctx, *r)
		if err != nil {
			return nil, err
		}
		if members[b] == nil {
			blocks = append(blocks, b)
		}
		members[b], own[i] = append(members[b], i), stored
	}
	bodies := make([][]byte, len(records))
	err := inParallel(ctx, len(blocks), func(ctx context.Context, n int) error {
		data, err := f.readBlock(ctx, blocks[n])
		if err != nil {
			return err
		}
		for _, i := range members[blocks[n]] {
			if bodies[i], err = own[i].cutFrom(data); err != nil {
				return err
			}
			if len(bodies[i]) < len(data)/2 {
				bodies[i] = bytes.Clone(bodies[i]) // or one small answer would keep its whole frame alive
			}
		}
		return nil
	})
	return bodies, err
}

// readBlock returns a loose answer, or a frame decompressed.
func (f *Folder) readBlock(ctx context.Context, b block) ([]byte, error) {
	if b.packed {
		compressed, err := readFrame(ctx, f.fs, b.frame)
		if err != nil {
			return nil, err
		}
		return decodeFrame(b.frame, compressed)
	}
	body, err := readFile(ctx, f.fs, b.pack, b.size)
	if errors.Is(err, fs.ErrNotExist) || err == nil && int64(len(body)) != b.size {
		return nil, changedError(b.pack)
	}
	return body, err
}

// cutFrom returns the record's answer from its block.
func (r record) cutFrom(block []byte) ([]byte, error) {
	if r.offset > int64(len(block)) || r.size > int64(len(block))-r.offset {
		return nil, fmt.Errorf("%s is not where the manifest says: delete its line to fetch it again", r.file())
	}
	return block[r.offset : r.offset+r.size], nil
}

// changedError is the path of a file that is no longer as it was written.
type changedError string

func (e changedError) Error() string {
	return path.Base(string(e)) + " was deleted or changed: run the command again"
}

func (changedError) Is(target error) bool { return target == producer.ErrAnswersMissing }
