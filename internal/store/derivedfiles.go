package store

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
)

// These methods serve what is derived from answers, such as tables. Paths have
// slashes and start at the output's root. None of them touches a folder's mark.

// Location returns a path as people know it: a local path or a URL.
func (o *Output) Location(path string) string { return o.fs.location(path) }

// ListFiles returns the size of each file in dir, which need not exist.
func (o *Output) ListFiles(ctx context.Context, dir string) (map[string]int64, error) {
	files, err := o.fs.list(ctx, dir)
	return files, o.failure("list", dir, err)
}

// OpenFile fails with fs.ErrNotExist if there is no such file. In S3 each read is one request.
func (o *Output) OpenFile(ctx context.Context, path string) (File, error) {
	f, err := o.fs.openAt(ctx, path)
	return f, o.failure("read", path, err)
}

// ReadFile returns all of a file, or nothing if there is no such file.
func (o *Output) ReadFile(ctx context.Context, path string) ([]byte, error) {
	data, err := readFile(ctx, o.fs, path, 0)
	return data, o.failure("read", path, ignore(err, fs.ErrNotExist))
}

// WriteFile writes or replaces a file, which appears whole or not at all. It makes the file's folder.
func (o *Output) WriteFile(ctx context.Context, name string, write func(io.Writer) error) error {
	dir, base := path.Split(name)
	o.RemoveAbandoned(dir)
	err := o.fs.makeDir(dir)
	if err == nil {
		err = o.leased().stream(ctx, dir, base, write)
	}
	return o.failure("write", name, err)
}

// WriteJSON is WriteFile for one JSON value.
func (o *Output) WriteJSON(ctx context.Context, name string, value any) error {
	return o.WriteFile(ctx, name, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// MoveFile gives a file another path, and makes that path's folder. In S3 a kill may leave the file at both.
func (o *Output) MoveFile(ctx context.Context, from, to string) error {
	if local, ok := o.fs.(disk); ok {
		err := o.checkLease(ctx)
		if err == nil {
			err = local.move(from, to)
		}
		return o.failure("move", from, err)
	}
	r, err := o.fs.open(ctx, from)
	if err != nil {
		return o.failure("read", from, err)
	}
	defer r.Close()
	err = o.WriteFile(ctx, to, func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
	if err != nil {
		return err
	}
	return o.RemoveFiles(ctx, path.Dir(from), path.Base(from))
}

// RemoveFiles deletes files in any order. They need not exist.
func (o *Output) RemoveFiles(ctx context.Context, dir string, names ...string) error {
	return o.failure("delete from", dir, o.leased().remove(ctx, dir, names...))
}

// failure says where an error happened. It returns nil for nil.
func (o *Output) failure(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, o.Location(path), err)
}
