// Package place reads a process's rank, local rank and job size from the environment that mpirun, srun or torchrun set.
package place

import (
	"os"
	"strconv"
	"strings"

	"github.com/accelkit/accelkit/accel/status"
)

// Launcher is the program that started a job.
type Launcher string

// The launchers. None is a process started by hand, which is a job of one rank.
const (
	None     Launcher = ""
	Torchrun Launcher = "torchrun"
	OpenMPI  Launcher = "openmpi"
	MPICH    Launcher = "mpich"
	Slurm    Launcher = "srun"
)

// Job is this process's rank in a job, and the job's size and launcher.
type Job struct {
	Launcher              Launcher
	Rank, Size, LocalRank int
	// Name distinguishes the job from others that run at the same time, if the launcher names it.
	Name string
}

// variables are the names of the environment variables that one launcher sets.
type variables struct {
	launcher          Launcher
	rank, size, local string
	name              []string
}

// Launchers nest and hand their variables down, so the innermost comes first:
// srun starts mpirun, and either may start one torchrun on each machine.
var launchers = []variables{
	{Torchrun, "RANK", "WORLD_SIZE", "LOCAL_RANK", []string{"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
	{OpenMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", []string{"PMIX_NAMESPACE"}},
	{MPICH, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", []string{"SLURM_JOB_ID"}},
	{Slurm, "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}

// maxSize is far above any real job, and keeps a mistyped size from taking all memory.
const maxSize = 1 << 20

// FromEnv reads the job from the environment.
func FromEnv() (Job, error) {
	// A whole set beats part of one: srun sets two of MPICH's variables, and
	// cluster operators set two of torchrun's for a pod that has one device.
	for _, v := range launchers {
		if v.applies() && isSet(v.rank) && isSet(v.size) && isSet(v.local) {
			return v.read()
		}
	}
	for _, v := range launchers {
		if v.applies() && (isSet(v.rank) || isSet(v.size)) {
			return v.read()
		}
	}
	return Job{Size: 1}, nil
}

func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }

// applies is false for Slurm in the script of sbatch or the shell of salloc,
// which have the allocation's size but are one process.
func (v variables) applies() bool {
	return v.launcher != Slurm || isSet(v.rank) && (isSet("SLURM_STEP_ID") || !isSet("SLURM_JOB_NODELIST"))
}

func (v variables) read() (Job, error) {
	job := Job{Launcher: v.launcher}
	var err error
	if job.Size, err = v.number(v.size, 1, maxSize); err != nil {
		return Job{}, err
	}
	if job.Rank, err = v.number(v.rank, 0, job.Size-1); err != nil {
		return Job{}, err
	}
	if isSet(v.local) {
		if job.LocalRank, err = v.number(v.local, 0, maxSize); err != nil {
			return Job{}, err
		}
	}
	for _, variable := range v.name {
		job.Name += os.Getenv(variable) + "/"
	}
	return job, nil
}

func (v variables) number(variable string, lowest, highest int) (int, error) {
	if !isSet(variable) {
		return 0, status.Errorf(status.InvalidArgument, "%s is not set: a job needs both %s and %s, and a single process neither",
			variable, v.rank, v.size)
	}
	text := os.Getenv(variable)
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < lowest || n > highest {
		return 0, status.Errorf(status.InvalidArgument, "%s is %q, and must be a number from %d to %d", variable, text, lowest, highest)
	}
	return n, nil
}
