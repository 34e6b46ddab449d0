package topology

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// rankTable is what matters here of an HCCL rank table, version 1.0 or 1.2.
type rankTable struct {
	ServerCount scalar `json:"server_count"`
	Servers     []struct {
		ID      scalar `json:"server_id"`
		Devices []struct {
			Rank scalar `json:"rank_id"`
		} `json:"device"`
	} `json:"server_list"`
	Pods []struct {
		Servers []struct {
			ID scalar `json:"server_id"`
		} `json:"server_list"`
	} `json:"super_pod_list"`
}

// scalar is a string or a number: the format quotes its numbers, and people often do not.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*s = scalar(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func parseRankTable(text []byte) (t schedule.Topology, err error) {
	var table rankTable
	if err := json.Unmarshal(text, &table); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return t, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return t, err
	}
	if len(table.Servers) == 0 {
		return t, errors.New("it has no server_list, as versions 1.0 and 1.2 do")
	}
	if table.ServerCount != "" && table.ServerCount != scalar(strconv.Itoa(len(table.Servers))) {
		return t, fmt.Errorf("server_count is %.40q, but server_list has %d", table.ServerCount, len(table.Servers))
	}

	var all schedule.Pod
	byID := map[scalar]int{}
	for i, s := range table.Servers {
		if _, taken := byID[s.ID]; taken {
			return t, fmt.Errorf("server %.40q appears twice", s.ID)
		}
		byID[s.ID] = i
		server := make(schedule.Server, len(s.Devices))
		for j, d := range s.Devices {
			if server[j], err = strconv.Atoi(string(d.Rank)); err != nil {
				return t, fmt.Errorf("server %.40q has a device with rank_id %.40q, which is not a number", s.ID, d.Rank)
			}
		}
		slices.Sort(server)
		all = append(all, server)
	}
	if len(table.Pods) == 0 {
		return schedule.Topology{Pods: []schedule.Pod{all}}, nil
	}

	t.Pods = make([]schedule.Pod, len(table.Pods))
	for p, pod := range table.Pods {
		for _, s := range pod.Servers {
			i, ok := byID[s.ID]
			if !ok {
				return t, fmt.Errorf("super_pod_list names server %.40q, which is not in server_list or is already in a pod", s.ID)
			}
			t.Pods[p] = append(t.Pods[p], all[i])
			delete(byID, s.ID)
		}
	}
	for _, s := range table.Servers {
		if _, left := byID[s.ID]; left {
			return t, fmt.Errorf("server %.40q is in no pod of super_pod_list", s.ID)
		}
	}
	return t, nil
}
