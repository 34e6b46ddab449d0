package vendors

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/drivers/cuda"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

var storeKernel = []byte(`extern "C" __global__ void store(int *p) { *p = 1; }`)

// Left to itself, NVRTC takes SIGTERM during a process's first compile and exits with 4 on one.
func TestSIGTERMStaysWithTheProcessWhileNVRTCCompiles(t *testing.T) {
	o := options(engine.KeyCompiler, testenv.Vendor(t, testenv.NVRTC))
	alone(t, nil, func() {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
		before := signalActions()
		done := make(chan error)
		go func() {
			compiler, err := vendor(cuda.Driver()).Compiler(o)
			if err == nil {
				_, err = compiler.Compile(driver.Source{Name: "store.cu", Data: storeKernel}, "sm_90")
			}
			done <- err
		}()
		for {
			select {
			case err := <-done:
				require.NoError(t, err)
				assert.Equal(t, before, signalActions())
				return
			case <-time.After(time.Millisecond):
				require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
			}
		}
	})
}

// signalActions returns the handler and the flag SA_ONSTACK of each signal that NVRTC takes.
func signalActions() map[syscall.Signal][2]uint64 {
	actions := map[syscall.Signal][2]uint64{}
	for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGXFSZ} {
		var action [19]uint64 // the handler, 16 words of mask, the flags and the restorer
		native.Process().Func("sigaction").Call(uintptr(number), 0, uintptr(unsafe.Pointer(&action)))
		actions[number] = [2]uint64{action[0], action[17] & 0x08000000}
	}
	return actions
}

func TestAVirtualArchitectureGivesPTX(t *testing.T) {
	o := options(engine.KeyCompiler, testenv.Vendor(t, testenv.NVRTC))
	alone(t, nil, func() {
		compiler, err := vendor(cuda.Driver()).Compiler(o)
		require.NoError(t, err)
		for _, flags := range [][]string{{"-arch=compute_80"}, {"--gpu-architecture=compute_80", "-DX"}, {"-arch", "compute_80"}} {
			image, err := compiler.Compile(driver.Source{Name: "store.cu", Data: storeKernel, Flags: flags}, "sm_90")
			require.NoError(t, err, flags)
			assert.Contains(t, string(image), ".target sm_80", flags)
			assert.Zero(t, image[len(image)-1], "the runtime takes PTX as a C string")
		}
	})
}
