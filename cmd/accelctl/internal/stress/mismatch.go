package stress

import (
	"context"
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/cmd/accelctl/internal/stress/kernels"
)

const wordBytes = 4

type buffer = accel.Buffer[uint32]

// content computes the word that a buffer should have at an index, so that the host needs no copy of a device's memory.
type content func(i int) uint32

func pattern(key uint32) content { return func(i int) uint32 { return kernels.Word(key, i) } }

func (c content) into(words []uint32) []uint32 {
	for i := range words {
		words[i] = c(i)
	}
	return words
}

// Mismatch is where a device's data is wrong, and in which bits.
type Mismatch struct {
	// Offset is the first wrong word's, in bytes: in the memory under test, or in a collective's result.
	Offset int64  `json:"offset"`
	Want   uint32 `json:"want"`
	Got    uint32 `json:"got"`
	// Words is how many of the buffer's Checked words were wrong. Bits has each bit that was wrong in any of them.
	Words   int    `json:"wrong_words"`
	Checked int    `json:"checked_words"`
	Bits    uint32 `json:"wrong_bits"`
	// Transient means that a second read gave other data, which points at the transfer and not at the memory.
	Transient bool `json:"transient"`
}

func (m *Mismatch) Error() string {
	var bits []int
	for bit := range 32 {
		if m.Bits>>bit&1 != 0 {
			bits = append(bits, bit)
		}
	}
	which := fmt.Sprintf("bits %#08x", m.Bits)
	if len(bits) == 1 {
		which = fmt.Sprint("bit ", bits[0])
	}
	again := "the same"
	if m.Transient {
		again = "other data"
	}
	return fmt.Sprintf("%d of %d words wrong, in %s; at offset %#x got %#08x, want %#08x; a second read gave %s",
		m.Words, m.Checked, which, m.Offset, m.Got, m.Want, again)
}

// verify reads b, which lies at offset, through scratch. The error for wrong data is a [Mismatch].
func (d *device) verify(ctx context.Context, s *accel.Stream, b *buffer, offset int64, want content, scratch []uint32) error {
	got := scratch[:b.Len()]
	if err := b.Read(ctx, s, got); err != nil {
		return err
	}
	var m *Mismatch
	for i, word := range got {
		if expected := want(i); word != expected {
			if m == nil {
				m = &Mismatch{Offset: offset + int64(i)*wordBytes, Want: expected, Got: word, Checked: len(got)}
			}
			m.Words++
			m.Bits |= word ^ expected
		}
	}
	if m == nil {
		d.update(func(r *Result) { r.VerifiedBytes += int64(len(got)) * wordBytes })
		return nil
	}
	again := make([]uint32, len(got))
	m.Transient = b.Read(ctx, s, again) == nil && !slices.Equal(again, got)
	return m
}
