package fabric

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

func TestAWriteInProgressOutlastsItsCommunicator(t *testing.T) {
	for name, end := range map[string]func(own, writer *Comm){
		"the write ends":    func(_, writer *Comm) { writer.endWrite() },
		"the writer closes": func(_, writer *Comm) { writer.node.Close() },
		"this node closes":  func(own, _ *Comm) { own.node.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			comms := newComms(t, 2, schedule.Auto)
			own, writer := comms[0], comms[1]
			require.True(t, writer.beginWrite())
			own.Abort()
			require.ErrorIs(t, run(own, collective(driver.AllReduce, 8, 8)), status.Canceled)
			own.Close()
			require.False(t, writer.beginWrite())
			select {
			case <-own.WritesEnded():
				t.Fatal("a peer is still writing")
			case <-time.After(2 * stallCheckInterval):
			}
			end(own, writer)
			<-own.WritesEnded()
		})
	}
}
