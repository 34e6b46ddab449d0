package acme

import "github.com/accelkit/accelkit/accel/status"

// The numbers that Acme's library would return.
const (
	success   = 0
	errNoCard = 1
	errFull   = 2
	errOpcode = 3
)

var statuses = status.Table{Family: "acme", Rows: []status.Row{
	{Number: success, Name: "ACME_SUCCESS", Code: status.OK},
	{Number: errNoCard, Name: "ACME_NO_CARD", Code: status.Unavailable,
		Text: "no card answers", Advice: "Check that the card is seated in its slot."},
	{Number: errFull, Name: "ACME_FULL", Code: status.OutOfMemory, Transient: true,
		Text: "the card's memory is full", Advice: "Free some buffers."},
	{Number: errOpcode, Name: "ACME_BAD_OPCODE", Code: status.Unsupported,
		Text: "the card has no such command"},
}}
