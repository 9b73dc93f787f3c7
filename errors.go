package sluice

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/universe"
	"github.com/sluice/sluice/producer"
)

// The errors that callers may want to tell apart, with [errors.Is].
var (
	// ErrConfig means that the config file or a SLUICE_* variable has a mistake.
	ErrConfig = config.ErrInvalid
	// ErrNoKey means that the variable or file that should hold an API's key is missing or empty.
	ErrNoKey = config.ErrNoKey
	// ErrRequest means that a request cannot be run as it stands. Every [RequestError] matches it.
	ErrRequest = producer.ErrRequest
	// ErrNoUniverse means that a dataset needs symbols, and the request's universe is missing or an empty text.
	ErrNoUniverse = errors.New("no universe was named")
	// ErrUniverseShrank means that a vendor's list of symbols is far shorter than it was
	// for the last run. [Request.KeepGoing] accepts the shorter list.
	ErrUniverseShrank = universe.ErrShrunk
	// ErrIncomplete means that a run ended in a state other than [producer.Complete].
	ErrIncomplete = errors.New("the run is not complete")
	// ErrOutputBusy means that a run from another state folder or fleet is using the output, or has just used the key.
	// For the rebuild of a series, it means that any run is fetching that series.
	ErrOutputBusy = node.ErrOutputBusy
	// ErrClosed means that the client has been closed.
	ErrClosed = node.ErrClosed
)

// RequestError is a mistake in one field of a request.
type RequestError struct {
	// Field is the field's name in JSON, such as "keepGoing".
	Field string
	Err   error
}

func (e *RequestError) Error() string { return e.Field + ": " + e.Err.Error() }

// Unwrap returns the cause, and [ErrRequest].
func (e *RequestError) Unwrap() []error { return []error{e.Err, ErrRequest} }

func invalidf(field, format string, args ...any) error {
	return &RequestError{field, fmt.Errorf(format, args...)}
}
