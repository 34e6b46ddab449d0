package main

import (
	"errors"
	"strings"
	"syscall"

	"github.com/accelkit/accelkit/accel/status"
)

// The exit statuses.
const (
	exitPassed      = 0
	exitFailed      = 1 // found a failure, or was interrupted
	exitBadInput    = 2
	exitUnavailable = 3 // nothing to run on
)

// inputError marks an error as caused by bad flags or input.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// badInput gives an error the exit status for bad flags or input. It returns nil for nil.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

func (a *app) exitStatus(err error) int {
	if err == nil {
		return exitPassed
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return exitFailed // a full disk is no mistake in the flags that name the file
	}
	if _, bad := errors.AsType[inputError](err); bad || !a.started {
		return exitBadInput
	}
	switch e := status.From(err); {
	case e.Code == status.Unavailable:
		return exitUnavailable
	// If a vendor's library reports an invalid argument, the mistake is accelctl's and not the user's.
	case (e.Code == status.InvalidArgument || e.Code == status.InvalidUsage) && e.Family == "":
		return exitBadInput
	}
	return exitFailed
}

// failure is what an error adds to a command's document.
type failure struct {
	Error  string        `json:"error,omitempty"`
	Status *status.Error `json:"status,omitempty"`
}

// failureOf describes an error for printing. It omits the call site, which is a line of accelctl and
// would read as one of the user's.
func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	e, ok := errors.AsType[*status.Error](err)
	if !ok {
		return failure{Error: err.Error()}
	}
	bare := *e
	bare.Site = status.Site{}
	return failure{strings.Replace(err.Error(), e.Error(), bare.Error(), 1), &bare}
}
