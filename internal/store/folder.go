package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/producer"
)

const successName = "_SUCCESS"

// Folder implements producer.Folder. It is for one goroutine at a time.
type Folder struct {
	output   *Output
	fs       fileSystem
	dataset  producer.Dataset
	snapshot producer.Snapshot
	dir      string

	index   index
	journal journal
	// others is the set of files that are neither a loose answer nor the journal.
	others map[string]bool
	// holders are the earlier folders in which some of this one's answers are stored.
	holders map[producer.Snapshot]*Folder
	// decoded holds the frames that Read last used, since neighbours are often read in turn.
	decoded map[frame][]byte

	packed  bool // new answers go into packs
	begun   bool // the folder exists and is marked as incomplete
	unsaved bool // the manifest is behind the index
	failed  bool // a write failed part of the way, so the files must be listed again
}

func (o *Output) newFolder(dataset producer.Dataset, snapshot producer.Snapshot) *Folder {
	return &Folder{
		output: o, fs: o.leased(), dataset: dataset, snapshot: snapshot, dir: path.Join(dataset.Name, snapshot.String()),
		index: newIndex(), holders: map[producer.Snapshot]*Folder{}, decoded: map[frame][]byte{}, packed: dataset.Packed,
	}
}

// Dir is the folder's path from the output's root.
func (f *Folder) Dir() string { return f.dir }

// Location is the folder's path or URL, for people.
func (f *Folder) Location() string { return f.fs.location(f.dir) }

// Complete reports whether the folder has its mark. Answers may have been deleted since it got it.
func (f *Folder) Complete() bool { return f.others[successName] }

// Entry returns an item's line of the manifest.
func (f *Folder) Entry(key string) (producer.Entry, bool) {
	if r := f.index.find(key); r != nil {
		return r.entry(), true
	}
	return producer.Entry{}, false
}

// Size returns the bytes in an item's answer, or 0 if it has none.
func (f *Folder) Size(key string) int64 {
	if r := f.index.find(key); r != nil && r.ok() {
		return r.size
	}
	return 0
}

// InPack reports whether an item's answer is in one of the folder's packs, where a checksum guards it.
func (f *Folder) InPack(key string) bool {
	r := f.index.find(key)
	return r != nil && r.frame != nil
}

// Entries yields every line of the manifest.
func (f *Folder) Entries() iter.Seq[producer.Entry] {
	return func(yield func(producer.Entry) bool) {
		for _, r := range f.index.records {
			if !yield(r.entry()) {
				return
			}
		}
	}
}

// load reads the folder's lines, replays the journal, and checks both against the folder's own files.
// It takes the lines from the named file if the folder has that beside its manifest, and otherwise from the manifest.
func (f *Folder) load(ctx context.Context, lines string) error {
	files, err := f.fs.list(ctx, f.dir)
	if err != nil {
		return err
	}
	if _, exists := files[lines]; !exists || files[manifestName] == 0 {
		lines = manifestName
	}
	frames := map[frame]*frame{}
	add := func(r record) {
		if r.frame != nil { // The records of one frame share one copy of it.
			r.frame, f.packed = cmp.Or(frames[*r.frame], r.frame), true
			frames[*r.frame] = r.frame
		}
		f.index.set(r)
	}
	err = f.readLines(ctx, lines, func(r record) error {
		if f.index.find(r.key) != nil {
			return fmt.Errorf("%q is listed twice", r.entry().Symbol)
		}
		add(r)
		return nil
	})
	if err != nil {
		return err
	}
	for name := range files {
		if strings.HasPrefix(name, journalPrefix) {
			f.journal.segments, f.unsaved = append(f.journal.segments, name), true
		}
	}
	slices.Sort(f.journal.segments)
	for _, name := range f.journal.segments {
		err := f.readLines(ctx, name, func(r record) error {
			if r.frame == nil || files[r.frame.pack] > 0 {
				add(r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	f.checkFiles(files)
	return nil
}

func (f *Folder) readLines(ctx context.Context, name string, visit func(record) error) error {
	r, err := f.fs.open(ctx, path.Join(f.dir, name))
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	defer r.Close()
	if err := readRecords(r, visit); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// recheck lists the folder again, and returns how many more answers it finds missing.
func (f *Folder) recheck(ctx context.Context) (int, error) {
	files, err := f.fs.list(ctx, f.dir)
	if err != nil {
		return 0, err
	}
	missing := f.checkFiles(files)
	elsewhere, err := f.checkHolders(ctx)
	return missing + elsewhere, err
}

// checkFiles marks as pending the answers whose files are missing or have another size,
// and counts them. It deletes the intact answers from files, and keeps the rest as f.others.
func (f *Folder) checkFiles(files map[string]int64) (missing int) {
	for i, r := range f.index.records {
		intact := true
		if r.frame != nil {
			intact = r.frame.start+r.frame.size <= files[r.frame.pack]
		} else if r.loose() {
			name := r.file()
			size, exists := files[name]
			if intact = exists && size == r.size; intact {
				delete(files, name)
			}
		}
		if !intact {
			f.setMissing(i)
			missing++
		}
	}
	f.others = map[string]bool{}
	for name := range files {
		if !strings.HasPrefix(name, journalPrefix) {
			f.others[name] = true
		}
	}
	return missing
}

func (f *Folder) setMissing(i int) {
	f.index.records[i], f.unsaved = record{key: f.index.records[i].key, reason: reasonChanged}, true
}

func (f *Folder) failure(verb string, err error) error { return f.output.failure(verb, f.dir, err) }
