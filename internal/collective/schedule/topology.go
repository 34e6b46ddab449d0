package schedule

import (
	"errors"
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// Links is how the ranks inside one server are wired.
type Links uint8

// A full mesh joins every pair; a ring joins each rank to the next.
const (
	MeshLinks Links = iota
	RingLinks
)

// Topology places each of the ranks 0 to n-1 in one server of one pod.
type Topology struct {
	Pods  []Pod
	Links Links
}

// Pod is a group of servers that are closer to each other than to the rest.
type Pod []Server

// Server lists the ranks of one machine.
type Server []int

// Uniform returns a topology of equal pods and servers, with mesh links and ranks
// numbered in order. One machine is Uniform(1, 1, ranks).
func Uniform(pods, serversPerPod, ranksPerServer int) Topology {
	return Regular(pods*serversPerPod*ranksPerServer, serversPerPod, ranksPerServer)
}

// Regular is Uniform for any number of ranks: its last server and pod may be short.
func Regular(size, serversPerPod, ranksPerServer int) Topology {
	servers := slices.Collect(slices.Chunk(Server(ranks.All(size)), ranksPerServer))
	return Topology{Pods: slices.Collect(slices.Chunk(Pod(servers), serversPerPod))}
}

// Ranks returns the number of ranks.
func (t Topology) Ranks() int {
	n := 0
	for _, pod := range t.Pods {
		for _, server := range pod {
			n += len(server)
		}
	}
	return n
}

// Servers returns the number of servers in all pods.
func (t Topology) Servers() int {
	n := 0
	for _, pod := range t.Pods {
		n += len(pod)
	}
	return n
}

// Validate reports an empty pod or server, and ranks that are not 0 to n-1, once each.
func (t Topology) Validate() error {
	n := t.Ranks()
	if n == 0 {
		return errors.New("the topology has no ranks")
	}
	if n > MaxRanks {
		return fmt.Errorf("%d ranks are past the limit of %d", n, MaxRanks)
	}
	seen := make([]bool, n)
	for p, pod := range t.Pods {
		if len(pod) == 0 {
			return fmt.Errorf("pod %d has no servers", p)
		}
		for s, server := range pod {
			if len(server) == 0 {
				return fmt.Errorf("server %d of pod %d has no ranks", s, p)
			}
			for _, rank := range server {
				if rank < 0 || rank >= n {
					return fmt.Errorf("rank %d is not between 0 and %d", rank, n-1)
				}
				if seen[rank] {
					return fmt.Errorf("rank %d appears twice", rank)
				}
				seen[rank] = true
			}
		}
	}
	return nil
}
