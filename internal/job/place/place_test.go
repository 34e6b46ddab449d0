package place

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
)

func TestFromEnv(t *testing.T) {
	const (
		srun   = "SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_LOCALID=0 SLURM_JOB_NODELIST=n[1-2] SLURM_STEP_ID=0 "
		ompi   = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 "
		single = "SLURM_NTASKS=8 SLURM_JOB_NODELIST=n[1-2] "
	)
	for name, tc := range map[string]struct {
		env  string
		want Job
		err  string
	}{
		"alone":                  {want: Job{Size: 1}},
		"srun":                   {env: srun, want: Job{Slurm, 1, 2, 0, ""}},
		"srun with PMI":          {env: srun + "PMI_RANK=1 PMI_SIZE=2 SLURM_LOCALID=1", want: Job{Slurm, 1, 2, 1, ""}},
		"mpirun in Slurm":        {env: srun + ompi, want: Job{OpenMPI, 5, 8, 1, ""}},
		"MPICH":                  {env: "PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=2", want: Job{MPICH, 3, 4, 2, ""}},
		"torchrun in mpirun":     {env: ompi + "RANK=41 WORLD_SIZE=64 LOCAL_RANK=1", want: Job{Torchrun, 41, 64, 1, ""}},
		"a pod":                  {env: "RANK=2 WORLD_SIZE=3", want: Job{Torchrun, 2, 3, 0, ""}},
		"mpirun in a pod":        {env: ompi + "RANK=0 WORLD_SIZE=2", want: Job{OpenMPI, 5, 8, 1, ""}},
		"the shell of salloc":    {env: single, want: Job{Size: 1}},
		"a batch script":         {env: single + "SLURM_PROCID=0 SLURM_LOCALID=0", want: Job{Size: 1}},
		"a batch step":           {env: srun + "SLURM_STEP_ID=-5", want: Job{Size: 1}},
		"an unsigned batch step": {env: srun + "SLURM_STEP_ID=4294967291", want: Job{Size: 1}},
		"salloc's step":          {env: srun + "SLURM_STEP_ID=-6 SLURM_JOB_NODELIST=", want: Job{Size: 1}},
		"salloc's unsigned step": {env: srun + "SLURM_STEP_ID=4294967290", want: Job{Size: 1}},
		"the last real step":     {env: srun + "SLURM_STEP_ID=4294967279", want: Job{Slurm, 1, 2, 0, ""}},
		"a smaller step":         {env: srun + "SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=3", want: Job{Slurm, 1, 3, 0, ""}},
		"mpirun in a batch step": {env: srun + ompi + "SLURM_STEP_ID=-5", want: Job{OpenMPI, 5, 8, 1, ""}},
		"a CRLF env file":        {env: "RANK=1\r WORLD_SIZE=2\r", want: Job{Torchrun, 1, 2, 0, ""}},
		"no size":                {env: "RANK=2", err: "WORLD_SIZE is not set"},
		"no rank":                {env: "WORLD_SIZE=2", err: "RANK is not set"},
		"rank too high":          {env: "RANK=2 WORLD_SIZE=2", err: `RANK is "2", and must be a number from 0 to 1`},
		"huge size":              {env: "RANK=0 WORLD_SIZE=99999999999", err: "from 1 to 1048576"},
		"not a number":           {env: "RANK=0 WORLD_SIZE=2 LOCAL_RANK=x", err: `LOCAL_RANK is "x"`},
	} {
		t.Run(name, func(t *testing.T) {
			for _, v := range launchers {
				for _, variable := range []string{v.rank, v.size, v.local, "SLURM_NTASKS", "SLURM_STEP_ID", "SLURM_JOB_NODELIST"} {
					t.Setenv(variable, "")
				}
			}
			for setting := range strings.SplitSeq(tc.env, " ") {
				if variable, value, ok := strings.Cut(setting, "="); ok {
					t.Setenv(variable, value)
				}
			}
			got, err := FromEnv()
			if tc.err != "" {
				require.ErrorIs(t, err, status.InvalidArgument)
				assert.ErrorContains(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			got.Name = ""
			assert.Equal(t, tc.want, got)
		})
	}
}

func TestTorchrunJobsWithTheDefaultIDAndPortHaveDistinctNames(t *testing.T) {
	t.Cleanup(func() { hostname = os.Hostname })
	name := func(master, host, localSize string) string {
		hostname = func() (string, error) { return host, nil }
		for variable, value := range map[string]string{
			"RANK": "0", "WORLD_SIZE": "2", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": localSize,
			"TORCHELASTIC_RUN_ID": "none", "MASTER_PORT": "29500", "MASTER_ADDR": master,
		} {
			t.Setenv(variable, value)
		}
		job, err := FromEnv()
		require.NoError(t, err)
		return job.Name
	}
	assert.Equal(t, name("a", "a", "1"), name("a", "b", "1"), "two machines of one job")
	assert.NotEqual(t, name("a", "a", "1"), name("b", "a", "1"), "two masters")
	assert.NotEqual(t, name("127.0.0.1", "a", "2"), name("127.0.0.1", "b", "2"), "a job on each machine")
}
