package machine_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/diagnose/machine"
)

var acme = machine.Vendor{
	Name: "Acme", PCI: "0xac3e", Classes: []string{"0x03"}, Module: "acme",
	Nodes:         []string{"/dev/acmectl", "/dev/acme[0-9]*"},
	Variables:     []machine.Variable{{Name: "FIRST"}, {Name: "SECOND", EmptyHides: true, YieldsTo: "FIRST"}},
	InstallAdvice: "install", NodesAdvice: "create", AccessAdvice: "join the group", ContainerAdvice: "pass it in",
}

const (
	card = "sys/bus/pci/devices/0000:3b:00.0/"
	gone = "\x00"
)

// host returns a healthy machine with some changes. A name in capitals is a
// variable, a text "-> x" is a link, and a node's text is the error of opening it.
func host(t *testing.T, changes map[string]string) machine.Host {
	files := map[string]string{
		card + "vendor": "0xac3e\n", card + "class": "0x030200\n", card + "driver": "-> ../../drivers/acme",
		"sys/bus/pci/devices/0000:3b:00.1/vendor": "0xac3e\n", "sys/bus/pci/devices/0000:3b:00.1/class": "0x040300\n",
		"sys/module/acme/version": "570.1\n", "dev/acmectl": "", "dev/acme0": "",
	}
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_, text string) bool { return text == gone })
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(text, "-> "); link {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return machine.Host{
		Root:   root,
		Getenv: func(name string) (string, bool) { value, set := files[name]; return value, set },
		Open: func(path string) error {
			if err, refused := map[string]error{"EACCES": syscall.EACCES, "EPERM": syscall.EPERM}[files[path[len(root)+1:]]]; refused {
				return &fs.PathError{Op: "open", Path: path, Err: err}
			}
			return nil
		},
	}
}

func TestAHealthyMachine(t *testing.T) {
	assert.Equal(t, []driver.Check{
		{Name: "hardware", OK: true, Detail: "1 on the PCI bus: 0000:3b:00.0"},
		{Name: "kernel module", OK: true, Detail: "acme 570.1 is loaded"},
		{Name: "device nodes", OK: true, Detail: "/dev/acmectl, /dev/acme0 can be opened"},
		{Name: "visibility", OK: true, Detail: "not set: FIRST, SECOND"},
	}, host(t, nil).Examine(acme, false))
}

func TestEachFaultIsOneFailedCheckWithItsAdvice(t *testing.T) {
	type changes = map[string]string
	for _, tc := range []struct {
		changes        changes
		detail, advice string
	}{
		{changes{card + "vendor": "0x8086"}, "no Acme accelerator is on the PCI bus", "Use a machine"},
		{changes{"sys/module/acme/version": gone, card + "driver": gone}, "acme is not loaded", "install"},
		{changes{card + "driver": "-> ../vfio-pci"}, "vfio-pci has the device at 0000:3b:00.0", "Keep vfio-pci"},
		{changes{card + "driver": gone}, "acme 570.1 is loaded, but has not taken the device at 0000:3b:00.0", "dmesg"},
		{changes{"dev/acmectl": gone}, "there is no /dev/acmectl", "create"},
		{changes{"dev/acme0": gone, ".dockerenv": ""}, "this is a container, and it has no /dev/acme[0-9]*", "pass it in"},
		{changes{"dev/acme0": "EACCES"}, "/dev/acme0 cannot be opened: permission denied", "join the group"},
		{changes{"dev/acme0": "EPERM"}, "/dev/acme0 cannot be opened: operation not permitted", "--gres"},
		{changes{"dev/acme0": "EPERM", "KUBERNETES_SERVICE_HOST": "x"}, "/dev/acme0 cannot be opened: operation not permitted", "pass it in"},
		{changes{"dev/acme0": "EPERM", "dev/acme1": ""}, "", ""},
		{changes{"SECOND": ""}, `SECOND="" hides every device: empty is not the same as unset`, "Unset SECOND"},
		{changes{"FIRST": "", "SECOND": "-1"}, `SECOND="-1" hides every device, as that value is meant to`, "Unset SECOND"},
		{changes{"FIRST": "1,0"}, `FIRST="1,0" hides every device: there are only 1`, "Unset FIRST"},
		{changes{"FIRST": "'0'"}, `FIRST="'0'" hides every device: the quotes or brackets are part of its value`, "Unset FIRST"},
		{changes{"FIRST": "0", "SECOND": ""}, "", ""},
		{changes{"FIRST": "GPU-8932f937"}, "", ""},
	} {
		h := host(t, tc.changes)
		var details, advice string
		for _, c := range h.Examine(acme, false) {
			if !c.OK {
				details, advice = details+c.Detail, advice+c.Advice
			}
		}
		assert.Equal(t, tc.detail, details, "%q", tc.changes)
		assert.Contains(t, advice, tc.advice)
		for _, c := range h.Examine(acme, true) {
			assert.True(t, c.OK, "where the library sees devices, nothing here is a fault: %v", c)
		}
	}
}
