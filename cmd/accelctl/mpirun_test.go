package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/internal/testing/testenv"
)

func TestBenchUnderMpirunPrintsOneTable(t *testing.T) {
	accelctl, err := exec.LookPath("accelctl") // which TestMain put first in PATH
	require.NoError(t, err)
	for _, mpi := range testenv.MPIs {
		t.Run(mpi, func(t *testing.T) {
			t.Parallel()
			out, err := testenv.Mpirun(t, mpi, 3, accelctl, "bench", "allreduce", "--device", "sim", "-b", "1K", "-e", "4K", "-f", "2").CombinedOutput()
			require.NoError(t, err, "%s", out)
			for text, count := range map[string]int{"#  Rank ": 3, "  float  ": 3, "# Out of bounds values : 0 OK\n": 1} {
				assert.Equal(t, count, strings.Count(string(out), text), "%q in\n%s", text, out)
			}
		})
	}
}
