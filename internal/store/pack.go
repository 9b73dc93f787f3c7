package store

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A pack is a tar archive of answers, compressed as a series of zstd frames.
// Standard tools read it as one stream. Each frame holds whole answers, so sluice
// can read one frame alone, and can join packs without compressing them again.

const (
	// frameBytes is how much goes into a frame before the next one starts. Reading
	// one answer decompresses about this much.
	frameBytes = 256 << 10
	// largeAnswer is the size from which an answer ends its frame. No frame then has two of
	// them, so a reader who takes the answers in another order does not decompress them many times.
	largeAnswer = frameBytes / 4
	// flushBytes is how much is gathered before its frames are compressed, side by side.
	flushBytes = 8 * frameBytes
	// usualRatio is about how many times smaller compression makes a frame.
	usualRatio = 4
)

// tarBlock is the size of a tar header, and what a member is padded to.
const tarBlock = 512

// frame is the place of one zstd frame.
type frame struct {
	pack        string
	start, size int64
}

// The constructors fail only on a wrong option.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(4))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(4<<30))
		return d
	})
)

// packWriter writes a pack, and points each record that it is given at its frame there.
// The frame's start and size are known after the next flush.
type packWriter struct {
	w       io.Writer
	name    string
	written int64
	archive *tar.Writer
	plain   bytes.Buffer // what archive has written since the last flush

	// ended are the frames in plain that wait to be compressed, and open is the one being filled.
	ended []plainFrame
	open  plainFrame
}

// plainFrame is the part of packWriter.plain that becomes a frame.
type plainFrame struct {
	at       *frame
	from, to int
}

func newPackWriter(w io.Writer, name string) *packWriter {
	p := &packWriter{w: w, name: name, open: plainFrame{at: new(frame)}}
	p.archive = tar.NewWriter(&p.plain)
	return p
}

func (p *packWriter) add(r *record, body []byte) error {
	header := tar.Header{Name: r.file(), Size: r.size, Mode: 0o644, ModTime: time.Unix(r.fetchedAt/1e9, 0)}
	if err := p.archive.WriteHeader(&header); err != nil {
		return err
	}
	r.frame, r.offset = p.open.at, int64(p.plain.Len()-p.open.from)
	if _, err := p.archive.Write(body); err != nil {
		return err
	}
	if err := p.archive.Flush(); err != nil {
		return err
	}
	if p.plain.Len()-p.open.from < frameBytes && len(body) < largeAnswer {
		return nil
	}
	p.endFrame()
	if p.plain.Len() < flushBytes {
		return nil
	}
	return p.flush()
}

// addFrame takes a frame of another pack as it is, with all of its records.
func (p *packWriter) addFrame(records []*record, compressed []byte) error {
	if err := p.flush(); err != nil {
		return err
	}
	at := new(frame)
	for _, r := range records {
		r.frame = at
	}
	return p.write(at, compressed)
}

func (p *packWriter) endFrame() {
	if p.open.to = p.plain.Len(); p.open.to > p.open.from {
		p.ended, p.open = append(p.ended, p.open), plainFrame{at: new(frame), from: p.open.to}
	}
}

// flush ends the open frame, and writes all that wait.
func (p *packWriter) flush() error {
	p.endFrame()
	compressed := make([][]byte, len(p.ended))
	var compressing sync.WaitGroup
	for i, f := range p.ended {
		plain := p.plain.Bytes()[f.from:f.to]
		compressing.Go(func() { compressed[i] = encoder().EncodeAll(plain, make([]byte, 0, len(plain)/usualRatio)) })
	}
	compressing.Wait()
	for i, f := range p.ended {
		if err := p.write(f.at, compressed[i]); err != nil {
			return err
		}
	}
	p.plain.Reset()
	p.ended, p.open.from = nil, 0
	return nil
}

func (p *packWriter) write(at *frame, compressed []byte) error {
	*at = frame{p.name, p.written, int64(len(compressed))}
	p.written += at.size
	_, err := p.w.Write(compressed)
	return err
}

// close ends the archive in a frame of its own, which no record points to.
func (p *packWriter) close() error {
	if err := errors.Join(p.flush(), p.archive.Close()); err != nil {
		return err
	}
	return p.flush()
}

// readFrame returns a frame as it is stored. Its pack is a path from the output's root.
func readFrame(ctx context.Context, s fileSystem, at frame) ([]byte, error) {
	pack, err := s.openAt(ctx, at.pack)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, changedError(at.pack)
	} else if err != nil {
		return nil, err
	}
	defer pack.Close()
	if at.size > pack.Size()-at.start {
		return nil, changedError(at.pack)
	}
	compressed := make([]byte, at.size)
	_, err = pack.ReadAt(compressed, at.start)
	return compressed, ignore(err, io.EOF)
}

func decodeFrame(at frame, compressed []byte) ([]byte, error) {
	plain, err := decoder().DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged at byte %d (%w): restore it, or delete it to fetch its answers again", path.Base(at.pack), at.start, err)
	}
	return plain, nil
}

// canCopyFrame reports whether a frame holds only these records, and enough of them to be compressed well.
func canCopyFrame(records []*record, compressed []byte) bool {
	size := int64(0)
	for _, r := range records {
		size += tarBlock + (r.size+tarBlock-1)/tarBlock*tarBlock
	}
	var header zstd.Header
	return size >= frameBytes/8 && header.Decode(compressed) == nil && header.FrameContentSize == uint64(size)
}
