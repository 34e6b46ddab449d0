package main

import (
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel"
)

// uncountedDevices returns the devices that do not count as physical cards, with the reason for each,
// by ID. Those are simulated devices, CPUs, and a generic driver's view of a card that is already
// counted (under its vendor's driver, if there is one).
func uncountedDevices(infos []accel.Info) map[string]string {
	reasons := map[string]string{}
	cards := slices.DeleteFunc(slices.Clone(infos), func(i accel.Info) bool { return i.Simulated || i.CPU || i.Generic })
	for _, info := range infos {
		switch {
		case info.Simulated:
			reasons[info.ID] = "simulated"
		case info.CPU:
			reasons[info.ID] = "CPU"
		case info.Generic:
			if card := findCard(cards, info); card != "" {
				reasons[info.ID] = "same card as " + card
			} else {
				cards = append(cards, info)
			}
		}
	}
	return reasons
}

// findCard returns the ID of the card that a generic driver's device is, or "".
func findCard(cards []accel.Info, generic accel.Info) string {
	same := func(a, b string) bool { return a != "" && strings.EqualFold(a, b) }
	for _, matches := range []func(card accel.Info) bool{
		func(card accel.Info) bool { return same(strings.TrimPrefix(card.UUID, "GPU-"), generic.UUID) },
		func(card accel.Info) bool { return same(card.PCI, generic.PCI) },
		// Not every runtime tells where its device is, and a vendor's driver sees all cards of a model.
		func(card accel.Info) bool { return !card.Generic && same(card.Name, generic.Name) },
	} {
		if at := slices.IndexFunc(cards, matches); at >= 0 {
			return cards[at].ID
		}
	}
	return ""
}
