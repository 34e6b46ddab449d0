package spin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASpinSaysWhetherItsConditionCameTrueAndAlwaysEnds(t *testing.T) {
	for name, until := range map[string]func(func() bool) bool{
		"alone": Until, "locked": UntilLocked, "in a crowd": (&Crowd{Goroutines: true}).Until,
	} {
		assert.True(t, until(func() bool { return true }), name)
		assert.False(t, until(func() bool { return false }), name)
	}
}

func TestACrowdRestsOnlyAfterARunOfSlowTurns(t *testing.T) {
	// The turn after the first look is slow, as when a stranger has the core.
	slowTurn := func(c *Crowd) {
		looked := 0
		c.Until(func() bool {
			if looked++; looked == 1 {
				time.Sleep(2 * slowYield)
			}
			return looked > 1
		})
	}
	var c Crowd
	slowTurn(&c)
	slowTurn(&c)
	assert.Zero(t, c.pausedUntil)
	slowTurn(&c)
	slowTurn(&c)
	assert.NotZero(t, c.pausedUntil)
}
