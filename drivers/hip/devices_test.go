package hip_test

import (
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/drivers/hip"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/diagnose/machine"
	"github.com/accelkit/accelkit/internal/testing/double"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func options(values map[string][]string) driver.Options {
	return driver.Options{Values: values, Logger: hclog.NewNullLogger()}
}

func vendor() *engine.Vendor { return hip.Driver().(engine.Driver).Vendor }

func TestCardsWithNoUUIDAreToldApart(t *testing.T) {
	t.Parallel()
	d := double.New(t, double.HIP, double.Config{Devices: 2, NoUUIDs: true})
	infos, err := hip.Driver().Devices(t.Context(), options(d.Values()))
	require.NoError(t, err)
	require.Len(t, infos, 2)
	assert.Equal(t, []string{"PCI-0000-3a-00-0", "PCI-0000-3b-00-0"}, []string{infos[0].UUID, infos[1].UUID})

	dev, err := registry.Open(t.Context(), d.Address(":"+infos[1].UUID))
	require.NoError(t, err)
	assert.Equal(t, "0000:3b:00.0", dev.Info().PCI)
	assert.NoError(t, dev.Close())
}

func TestTheDoctorAndTheDoubleAgreeOnWhatIsVisible(t *testing.T) {
	host := machine.Host{Root: t.TempDir(), Getenv: os.LookupEnv}
	for _, address := range []string{"3a", "3b", "3c", "3d"} {
		card := host.Root + "/sys/bus/pci/devices/0000:" + address + ":00.0"
		require.NoError(t, os.MkdirAll(card, 0o755))
		require.NoError(t, os.WriteFile(card+"/vendor", []byte("0x1002\n"), 0o644))
		require.NoError(t, os.WriteFile(card+"/class", []byte("0x120000\n"), 0o644))
	}
	for _, c := range []struct {
		settings string
		visible  int
		fault    string
	}{
		{``, 4, ``},
		{`HIP=`, 0, `HIP_VISIBLE_DEVICES="" hides every device: empty is not the same as unset`},
		{`CUDA=`, 0, `CUDA_VISIBLE_DEVICES="" hides every device: empty is not the same as unset`},
		{`HIP=all`, 0, `HIP_VISIBLE_DEVICES="all" hides every device: "all" is neither an index nor a UUID`},
		{`HIP= CUDA=0`, 0, `HIP_VISIBLE_DEVICES="" hides every device: empty is not the same as unset`},
		{`HIP=1 CUDA=`, 1, ``},
		{`HIP="0,1"`, 2, ``},
		{`HIP=""`, 4, ``},
		{`HIP='0'`, 0, `HIP_VISIBLE_DEVICES="'0'" hides every device: the quotes or brackets are part of its value`},
		{`ROCR="0"`, 0, `ROCR_VISIBLE_DEVICES="\"0\"" hides every device: the quotes or brackets are part of its value`},
		{`ROCR=2,3 HIP=1`, 1, ``},
		{`ROCR=2,3 HIP=2,3`, 0, `HIP_VISIBLE_DEVICES="2,3" hides every device: its indices count within the 2 that ROCR_VISIBLE_DEVICES leaves`},
		{`ROCR=3,9,0 CUDA=1`, 0, `CUDA_VISIBLE_DEVICES="1" hides every device: its indices count within the 1 that ROCR_VISIBLE_DEVICES leaves`},
	} {
		t.Run(c.settings, func(t *testing.T) {
			for _, prefix := range []string{"ROCR", "HIP", "CUDA"} {
				t.Setenv(prefix+"_VISIBLE_DEVICES", "") // so that it is restored
				require.NoError(t, os.Unsetenv(prefix+"_VISIBLE_DEVICES"))
			}
			for setting := range strings.FieldsSeq(c.settings) {
				prefix, value, _ := strings.Cut(setting, "=")
				t.Setenv(prefix+"_VISIBLE_DEVICES", value)
			}
			var fault string
			for _, check := range host.Examine(vendor().Machine, false) {
				if check.Name == "visibility" && !check.OK {
					fault += check.Detail
				}
			}
			assert.Equal(t, c.fault, fault)

			// In a plugin, since C does not see this process's changes to its environment.
			d := double.New(t, double.HIP, double.Config{})
			opened := 0
			for _, index := range []string{":0", ":1", ":2", ":3"} {
				dev, err := registry.Open(t.Context(), d.Address(index))
				if err != nil {
					break
				}
				opened++
				require.NoError(t, dev.Close())
			}
			assert.Equal(t, c.visible, opened)
		})
	}
}

func TestRCCLIsOfTheRuntimesRelease(t *testing.T) {
	other := double.New(t, double.HIP, double.Config{})
	t.Setenv("ROCM_PATH", other.Dir)
	own := double.New(t, double.HIP, double.Config{})
	lib, err := vendor().Collectives(options(map[string][]string{engine.KeyRuntime: {own.Dir}}))
	require.NoError(t, err)
	assert.Contains(t, lib.About().File.Path, own.Dir)

	dir := t.TempDir()
	runtime := testenv.Library(t, dir+"/libamdhip64.so.7", "int runtime;")
	testenv.Library(t, dir+"/librccl.so.1", "extern int runtime; int *used = &runtime;", runtime)
	_, err = vendor().Collectives(options(map[string][]string{engine.KeyRuntime: {own.Dir}, engine.KeyCollectives: {dir}}))
	assert.ErrorContains(t, err, "it is built for HIP 7, and the runtime is HIP 6.3")
}
