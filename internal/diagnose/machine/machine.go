// Package machine looks at a Linux host for what keeps a vendor's library from
// its devices: the PCI bus, the kernel module, the device nodes, a container and
// the variables that hide devices. It loads no library.
package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/accelkit/accelkit/accel/driver"
)

// HardwareCheck names the check that finds the vendor's devices on the bus.
// Where it fails the vendor is absent, which is no fault of the machine.
const HardwareCheck = "hardware"

// Vendor says where a vendor's devices show on a host.
type Vendor struct {
	Name string
	// PCI is the vendor's id as sysfs writes it. Classes are prefixes of the
	// class codes of its accelerators; with none, all its devices count.
	PCI     string
	Classes []string
	// Module is a pattern for the name of the kernel module, and of the PCI driver in it.
	Module string
	// Nodes are patterns. Each must match a node that the process can open.
	Nodes     []string
	Variables []Variable

	// How to install the kernel module, create missing nodes, be allowed to open
	// them, and give a container the devices.
	InstallAdvice, NodesAdvice, AccessAdvice, ContainerAdvice string
}

// Host is a machine to look at.
type Host struct {
	// Root is "/", except in tests.
	Root   string
	Getenv func(string) (string, bool)
	// Open tries a device node.
	Open func(path string) error
}

// Local returns the machine that the process runs on.
func Local() Host {
	return Host{Root: "/", Getenv: os.LookupEnv, Open: func(path string) error {
		// Only opening tells: a container's device rules do not show in a node's mode.
		node, err := os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		return node.Close()
	}}
}

// Examine returns the findings, the most basic first. If the vendor's library
// sees devices, only what passes is reported: WSL and integrated devices work
// with no bus address and other nodes.
func (h Host) Examine(v Vendor, working bool) []driver.Check {
	cards := h.cards(v)
	checks := []driver.Check{h.hardware(v, cards), h.module(v, cards)}
	if !working {
		checks = append(checks, h.nodes(v))
	}
	checks = append(checks, h.visibility(v, len(cards))...)
	if working {
		return slices.DeleteFunc(checks, func(c driver.Check) bool { return !c.OK })
	}
	return checks
}

func passed(name, format string, args ...any) driver.Check {
	return driver.Check{Name: name, OK: true, Detail: fmt.Sprintf(format, args...)}
}

func failed(name, advice, format string, args ...any) driver.Check {
	return driver.Check{Name: name, Detail: fmt.Sprintf(format, args...), Advice: advice}
}

// glob returns the paths that match, as the host names them.
func (h Host) glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(h.Root), strings.TrimPrefix(pattern, "/")) // fails only on a bad pattern
	for i := range matches {
		matches[i] = "/" + matches[i]
	}
	return matches
}

// read returns a small file's text, or "" if there is none.
func (h Host) read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(h.Root, filepath.Join(path...)))
	return strings.TrimSpace(string(text))
}

// card is a device on the PCI bus, and the kernel driver that has it, if one does.
type card struct{ address, owner string }

func (h Host) cards(v Vendor) []card {
	var cards []card
	for _, dir := range h.glob("/sys/bus/pci/devices/*") {
		class := h.read(dir, "class")
		accelerator := len(v.Classes) == 0 || slices.ContainsFunc(v.Classes, func(c string) bool { return strings.HasPrefix(class, c) })
		if h.read(dir, "vendor") != v.PCI || !accelerator {
			continue
		}
		c := card{address: filepath.Base(dir)}
		if owner, err := os.Readlink(filepath.Join(h.Root, dir, "driver")); err == nil {
			c.owner = filepath.Base(owner)
		}
		cards = append(cards, c)
	}
	return cards
}

func (h Host) hardware(v Vendor, cards []card) driver.Check {
	if len(cards) == 0 {
		return failed(HardwareCheck, "Use a machine that has one, or pass one through to this virtual machine. The address sim needs none.",
			"no %s accelerator is on the PCI bus", v.Name)
	}
	addresses := make([]string, len(cards))
	for i, c := range cards {
		addresses[i] = c.address
	}
	return passed(HardwareCheck, "%d on the PCI bus: %s", len(cards), strings.Join(addresses, ", "))
}

// ModuleVersion returns the release of the vendor's loaded kernel module, or "" if it does not say.
func (h Host) ModuleVersion(v Vendor) string {
	if modules := h.glob("/sys/module/" + v.Module); len(modules) > 0 {
		return h.read(modules[0], "version")
	}
	return ""
}

func (h Host) module(v Vendor, cards []card) driver.Check {
	const name = "kernel module"
	for _, c := range cards {
		if ours, _ := filepath.Match(v.Module, c.owner); !ours && c.owner != "" {
			return failed(name, fmt.Sprintf("Keep %s from taking the device, in /etc/modprobe.d, and reboot.", c.owner),
				"%s has the device at %s", c.owner, c.address)
		}
	}
	modules := h.glob("/sys/module/" + v.Module)
	if len(modules) == 0 {
		return failed(name, v.InstallAdvice, "%s is not loaded", strings.TrimSuffix(v.Module, "*"))
	}
	loaded := strings.TrimSpace(filepath.Base(modules[0]) + " " + h.ModuleVersion(v))
	if i := slices.IndexFunc(cards, func(c card) bool { return c.owner == "" }); i >= 0 {
		return failed(name, "Read the kernel's log (dmesg): the module may be too old for the device.",
			"%s is loaded, but has not taken the device at %s", loaded, cards[i].address)
	}
	return passed(name, "%s is loaded", loaded)
}

func (h Host) nodes(v Vendor) driver.Check {
	const name = "device nodes"
	var usable, missing []string
	for _, pattern := range v.Nodes {
		nodes := h.glob(pattern)
		if len(nodes) == 0 {
			missing = append(missing, pattern)
			continue
		}
		// A scheduler may deny all the devices but those that it allotted.
		var refusal error
		open := slices.DeleteFunc(nodes, func(node string) bool {
			err := h.Open(filepath.Join(h.Root, node))
			if err != nil && refusal == nil {
				refusal = fmt.Errorf("%s cannot be opened: %w", node, errors.Unwrap(err))
			}
			return err != nil
		})
		if len(open) == 0 {
			return failed(name, h.accessAdvice(v, refusal), "%v", refusal)
		}
		usable = append(usable, open...)
	}
	switch {
	case len(missing) == 0:
		return passed(name, "%s can be opened", strings.Join(usable, ", "))
	case h.inContainer():
		return failed(name, v.ContainerAdvice, "this is a container, and it has no %s", strings.Join(missing, " or "))
	}
	return failed(name, v.NodesAdvice, "there is no %s", strings.Join(missing, " or "))
}

func (h Host) accessAdvice(v Vendor, refusal error) string {
	switch {
	case errors.Is(refusal, syscall.EACCES):
		return v.AccessAdvice
	case errors.Is(refusal, syscall.EPERM) && h.inContainer():
		return v.ContainerAdvice
	case errors.Is(refusal, syscall.EPERM):
		return "A cgroup denies the device. Under Slurm, ask for it with --gres."
	}
	return "Read the kernel's log (dmesg)."
}

func (h Host) inContainer() bool {
	for _, variable := range []string{"KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER", "container"} {
		if _, set := h.Getenv(variable); set {
			return true
		}
	}
	return len(h.glob("/.dockerenv")) > 0 || len(h.glob("/run/.containerenv")) > 0
}
