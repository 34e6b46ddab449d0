package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// TestMain lets the tests start this binary as the example itself.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "-steps=20" {
		main()
		return
	}
	os.Exit(m.Run())
}

var train = []string{os.Args[0], "-steps=20"}

// losses runs the processes of one job, and returns what they printed.
func losses(t *testing.T, processes ...*exec.Cmd) []float64 {
	t.Helper()
	outputs := make([]struct{ out, err strings.Builder }, len(processes))
	for i, p := range processes {
		p.Stdout, p.Stderr = &outputs[i].out, &outputs[i].err
		require.NoError(t, p.Start())
	}
	var values []float64
	for i, p := range processes {
		require.NoError(t, p.Wait(), "%s", &outputs[i].err)
		for line := range strings.Lines(outputs[i].out.String()) {
			var step int
			var loss float64
			_, err := fmt.Sscanf(line, "step %d loss %f", &step, &loss)
			require.NoError(t, err, line)
			values = append(values, loss)
		}
	}
	require.Len(t, values, 3)
	return values
}

func TestTheLossFallsAlikeUnderEveryLauncher(t *testing.T) {
	alone := losses(t, exec.CommandContext(t.Context(), train[0], train[1:]...))
	assert.Less(t, alone[1], alone[0]/4)
	assert.Less(t, alone[2], alone[1])

	rendezvous := "ACCEL_RENDEZVOUS=" + t.TempDir()
	// These two launchers are stood in for by their variables.
	for launcher, variables := range map[string]string{
		"torchrun": "RANK=%[1]d LOCAL_RANK=%[1]d WORLD_SIZE=3",
		"srun":     "SLURM_PROCID=%[1]d SLURM_LOCALID=%[1]d SLURM_NTASKS=3 SLURM_STEP_ID=0",
	} {
		t.Run(launcher, func(t *testing.T) {
			ranks := make([]*exec.Cmd, 3)
			for rank := range ranks {
				ranks[rank] = exec.CommandContext(t.Context(), train[0], train[1:]...)
				ranks[rank].Env = append(append(os.Environ(), rendezvous), strings.Fields(fmt.Sprintf(variables, rank))...)
			}
			assert.InEpsilonSlice(t, alone, losses(t, ranks...), 1e-3)
		})
	}
	for _, mpi := range testenv.MPIs {
		t.Run(mpi, func(t *testing.T) {
			byFiles := testenv.Mpirun(t, mpi, 2, train...)
			byFiles.Env = append(byFiles.Env, rendezvous)
			assert.InEpsilonSlice(t, alone, losses(t, byFiles), 1e-3)
			assert.InEpsilonSlice(t, alone, losses(t, testenv.Mpirun(t, mpi, 3, append(train, "-mpi")...)), 1e-3)
		})
	}
}
