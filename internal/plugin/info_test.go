package plugin

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
)

func TestALaterReleasesInfoKeepsWhatThisOneKnows(t *testing.T) {
	var info peerInfo
	require.NoError(t, json.Unmarshal([]byte(`{"name": "X9", "fans": 3, "collectives": ["scan", "exchange"],
		"reductions": {"float8": ["sum"], "int32": ["xor", "max"]}}`), &info))
	assert.Equal(t, driver.Info{
		Name:        "X9",
		Collectives: []driver.CollectiveKind{driver.Exchange},
		Reductions:  map[driver.Type][]driver.Op{driver.Int32: {driver.Max}},
	}, info.known(ownRevisions))
}
