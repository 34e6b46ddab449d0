package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/stress"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// Rank 0's device dies, and the others must still find that one of them is slow.
var stressJob = []string{"stress", "--json", "--duration", "500ms", "--device", "sim,devices=3,fault=0:crash@22,fault=2:slow"}

func checkStressJob(t *testing.T, stdout []byte) {
	var report stress.Report
	require.NoError(t, json.Unmarshal(stdout, &report), "%s", stdout)
	var verdicts []string
	for _, d := range report.Devices {
		verdicts = append(verdicts, fmt.Sprint(*d.Rank, " ", d.ID, " ", d.Verdict))
	}
	require.Equal(t, []string{"0 sim:0 lost", "1 sim:1 pass", "2 sim:2 slow"}, verdicts, "%s", stdout)
	assert.True(t, report.Complete, "%s", stdout)
	assert.Positive(t, report.Devices[1].Collectives)
}

func TestStressUnderMpirun(t *testing.T) {
	accelctl, err := exec.LookPath("accelctl")
	require.NoError(t, err)
	for _, mpi := range testenv.MPIs {
		t.Run(mpi, func(t *testing.T) {
			t.Parallel()
			stdout, err := testenv.Mpirun(t, mpi, 3, append([]string{accelctl}, stressJob...)...).Output()
			require.Error(t, err)
			checkStressJob(t, stdout)
		})
	}
}

func TestStressRanksMeetInADirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var stdout [3]bytes.Buffer
	var ranks []*exec.Cmd
	for rank := range stdout {
		cmd := exec.CommandContext(t.Context(), "accelctl", stressJob...)
		cmd.Env = append(os.Environ(), "ACCEL_RENDEZVOUS="+dir, "WORLD_SIZE=3", fmt.Sprint("RANK=", rank), fmt.Sprint("LOCAL_RANK=", rank))
		cmd.Stdout = &stdout[rank]
		require.NoError(t, cmd.Start())
		ranks = append(ranks, cmd)
	}
	for _, cmd := range ranks {
		require.EqualError(t, cmd.Wait(), "exit status 1")
	}
	checkStressJob(t, stdout[0].Bytes())
	assert.Empty(t, stdout[1].String()+stdout[2].String())
}

func TestStressPrintsWhatItHasWhenInterrupted(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "accelctl", "stress", "--json", "--duration", "1h", "--device", "sim,fault=1:corrupt")
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "sim:1: wrong-data") {
			require.NoError(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	require.EqualError(t, cmd.Wait(), "exit status 1")

	var report stress.Report
	require.NoError(t, json.Unmarshal(stdout.Bytes(), &report))
	assert.False(t, report.Complete)
	assert.Contains(t, stdout.String(), `"error": "interrupted"`)
	assert.Equal(t, stress.WrongData, report.Devices[1].Verdict)
}
