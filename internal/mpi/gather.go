package mpi

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/launch"
)

// Converse starts MPI, calls talk, and finalises MPI if that went well. ctx bounds the start and the end.
func Converse(ctx context.Context, j launch.Job, talk func(launch.Gather) error) error {
	// MPI wants one thread and cannot be interrupted, so it has a goroutine that can be left behind.
	var (
		questions = make(chan []byte)
		answers   = make(chan [][]byte, 1)
		verdict   = make(chan error, 1)
		ended     = make(chan error, 1)
	)
	go func() {
		restore := keepSignalHandlers()
		ended <- withWorld(j, func(w *world) error {
			restore()
			answers <- nil
			for mine := range questions {
				all, err := w.gatherMessages(mine, j.Size)
				if err != nil {
					return err
				}
				answers <- all
			}
			return <-verdict
		})
	}()
	await := func(ctx context.Context) ([][]byte, error) {
		select {
		case all := <-answers:
			return all, nil
		case err := <-ended:
			return nil, err
		case <-ctx.Done():
			return nil, status.Errorf(status.Of(ctx.Err()), "rank %d was waiting in MPI for the rest of %d ranks: %w", j.Rank, j.Size, ctx.Err())
		}
	}
	_, broken := await(ctx)
	err := broken
	if err == nil {
		err = talk(func(ctx context.Context, mine []byte) (all [][]byte, _ error) {
			if broken == nil {
				questions <- mine
				all, broken = await(ctx)
			}
			return all, broken
		})
	}
	close(questions)
	if verdict <- cmp.Or(err, broken); err != nil || broken != nil {
		return cmp.Or(err, broken)
	}
	_, err = await(ctx)
	return err
}

func (w *world) gatherMessages(mine []byte, ranks int) ([][]byte, error) {
	headers, err := w.allGather(header{length: int32(len(mine))}, ranks)
	if err != nil {
		return nil, err
	}
	longest := 1
	for _, h := range headers {
		longest = max(longest, int(h.length))
	}
	padded, joined := make([]byte, longest), make([]byte, longest*ranks)
	copy(padded, mine)
	code := w.allgather.Call(uintptr(unsafe.Pointer(&padded[0])), uintptr(longest), w.byteType,
		uintptr(unsafe.Pointer(&joined[0])), uintptr(longest), w.byteType, w.comm)
	all := make([][]byte, ranks)
	for rank, h := range headers {
		all[rank] = joined[rank*longest:][:h.length]
	}
	return all, w.err(w.allgather, code)
}
