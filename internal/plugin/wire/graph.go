package wire

import "github.com/accelkit/accelkit/accel/driver"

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
	return kept, err
}

type collector []driver.Command

func (c *collector) Submit(_ driver.Handle, commands []driver.Command) {
	for i := range commands {
		var own driver.Command
		own.Set(&commands[i])
		*c = append(*c, own)
	}
}

func (*collector) Notify(driver.Notice) {}
