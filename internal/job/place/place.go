// Package place reads a process's rank, local rank and job size from the environment that mpirun, srun or torchrun set.
package place

import (
	"os"
	"slices"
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
	{Torchrun, "RANK", "WORLD_SIZE", "LOCAL_RANK", []string{"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}},
	{OpenMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", []string{"PMIX_NAMESPACE"}},
	{MPICH, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", []string{"SLURM_JOB_ID"}},
	// SLURM_NTASKS may be the allocation's size and not the step's, as under srun --preserve-env.
	{Slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}

// maxSize is far above any real job, and keeps a mistyped size from taking all memory.
const maxSize = 1 << 20

// hostname is a variable so that a test can be on two machines.
var hostname = os.Hostname

// FromEnv reads the job from the environment.
func FromEnv() (Job, error) {
	launchers := slices.Clone(launchers)
	for i, v := range launchers {
		if v.launcher == Slurm && !isSet(v.size) {
			launchers[i].size = "SLURM_NTASKS"
		}
	}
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
	return v.launcher != Slurm || isSet(v.rank) && inSlurmStep()
}

// firstSpecialStep begins the ids that Slurm keeps for the steps that srun did not start: a batch script
// is 0xfffffffb and salloc's shell 0xfffffffa. Some releases print them signed, as -5 and -6.
const firstSpecialStep = 0xfffffff0

// inSlurmStep reports whether srun started this process.
func inSlurmStep() bool {
	if !isSet("SLURM_STEP_ID") {
		return !isSet("SLURM_JOB_NODELIST")
	}
	step, err := strconv.ParseUint(strings.TrimSpace(os.Getenv("SLURM_STEP_ID")), 10, 32)
	return err == nil && step < firstSpecialStep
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
		job.Name += strings.TrimSpace(os.Getenv(variable)) + "/"
	}
	// A torchrun job on one machine has the same default address, 127.0.0.1, as those on other machines.
	if v.launcher == Torchrun && strings.TrimSpace(os.Getenv("LOCAL_WORLD_SIZE")) == strconv.Itoa(job.Size) {
		host, _ := hostname() // without it, the name is only less distinct
		job.Name += host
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
