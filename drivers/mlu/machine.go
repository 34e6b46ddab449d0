package mlu

import "github.com/accelkit/accelkit/internal/diagnose/machine"

var cambricon = machine.Vendor{
	Name: "Cambricon", PCI: "0xcabc",
	Module: "cambricon*",
	Nodes:  []string{"/dev/cambricon_dev*"},
	Variables: []machine.Variable{
		{Name: "CN_VISIBLE_DEVICES"},
		{Name: "MLU_VISIBLE_DEVICES", YieldsTo: "CN_VISIBLE_DEVICES"},
	},
	InstallAdvice:   "Install Cambricon's kernel driver, and check it with cnmon.",
	NodesAdvice:     "The nodes appear once the kernel driver has taken a card. If they do not, read the kernel's log (dmesg).",
	AccessAdvice:    "Join the group that owns the node, and log in again.",
	ContainerAdvice: "Start the container with --device for /dev/cambricon_ctl and each /dev/cambricon_dev node. In Kubernetes, request cambricon.com/mlu.",
}
