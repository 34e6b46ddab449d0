package wire

import (
	"errors"

	"github.com/accelkit/accelkit/accel/driver"
)

// ErrUnknownCommand means that a graph has a command from a newer encoder.
var ErrUnknownCommand = errors.New("a command's kind, or one of its fields, is unknown")

// EncodeGraph returns commands as frames that stand alone, with their sites.
func EncodeGraph(commands []driver.Command) (b []byte) {
	var e Encoder
	for i := range commands {
		b = e.AppendCommand(b, 0, &commands[i])
	}
	return b
}

// DecodeGraph reads what EncodeGraph wrote.
func DecodeGraph(b []byte) ([]driver.Command, error) {
	var kept collector
	used, err := (&Decoder{Sink: &kept}).Consume(b)
	if err == nil && used < len(b) {
		err = errMalformed
	}
	if err == nil && kept.unknown {
		err = ErrUnknownCommand
	}
	return kept.commands, err
}

// collector is a Sink that keeps copies of the commands.
type collector struct {
	commands []driver.Command
	unknown  bool
}

func (c *collector) Unknown(driver.Handle, *driver.Command) { c.unknown = true }

func (c *collector) Submit(_ driver.Handle, commands []driver.Command) {
	for i := range commands {
		var own driver.Command
		own.Set(&commands[i])
		c.commands = append(c.commands, own)
	}
}

func (*collector) Notify(driver.Notice) {}
