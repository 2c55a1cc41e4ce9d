# Starts Slurm for a test that runs in private namespaces.

# start_slurm CONTROLLER ADDRESS NODES: starts the controller. NODES is the line of slurm.conf that lists the nodes, on
# each of which the test then runs slurmd.
start_slurm() {
  export SLURM_CONF=$scratch/slurm.conf TMPDIR=$scratch
  cat > "$SLURM_CONF" << END
ClusterName=test
SlurmctldHost=$1($2)
SlurmUser=root
AuthInfo=socket=$scratch/munge
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
StateSaveLocation=$scratch
SlurmdSpoolDir=$scratch/%n
TmpFS=$scratch
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd-%n.pid
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd-%n.log
KillWait=2
$3
PartitionName=all Nodes=ALL Default=YES
END
  (umask 077 && head -c 128 /dev/urandom > key)
  munged --force --socket "$scratch/munge" --key-file "$scratch/key" --pid-file "$scratch/munged.pid" \
    --log-file "$scratch/munged.log" --seed-file "$scratch/seed" 2> /dev/null
  slurmctld
}

wait_for_slurm() {
  for _ in {1..100}; do [[ $(sinfo -h -o %t) != idle ]] || break; sleep 0.2; done
}
