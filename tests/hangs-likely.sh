# A hang that is likely but not certain gets one notice and goes on. A program that is only slow gets none.
source "$(dirname "$0")/common.bash"
source "$root/tests/faults/setup.bash"
compile likely connected
likely=$scratch/likely

for scene in computing-thread waiting-for-child sleeping-main sleeping-rank {computing,collectives}-between-polls putting; do
  meanwhile "no notice: $scene" 0 '^$' "$mpiexec" -n 2 "$likely" "$scene"
done
meanwhile "notices ignored" 124 "^mpiexec: the job timed out" \
  env VOLLEY_DEADLOCK=ignore MPIEXEC_TIMEOUT=15 "$mpiexec" -n 2 "$likely" idle-threads

# hangs LABEL RANKS SCENE PATTERN
hangs() { meanwhile "$1" 0 "^notices: 1.*likely hang.*$4.*The job goes on" noticed "$mpiexec" -n "$2" "${program:-$likely}" "$3"; }
place="at likely.c:[0-9]+ in"
hangs "idle threads" 3 idle-threads "rank 0 -> rank 1 -> rank 2 -> rank 0.*ranks 0-1 +MPI_Recv[^$newline]*$place receive"
hangs "beside a rank that is outside MPI" 3 pairs "rank 0 -> rank 1 -> rank 0.*rank 2 +not waiting in MPI"
hangs "a main thread that joins two that wait" 2 joining "rank 0 +MPI_Recv[^$newline]*$place receive. +MPI_Recv[^$newline]*$place receive"
hangs "a rank that spins" 2 spinning "rank 0 +polling with MPI_Test: receive from rank 1, tag 42[^$newline]*$place test_until_done"
hangs "a second between polls" 3 napping "ranks 0-2 +polling with MPI_Iprobe: receive from any rank, tag 7[^$newline]*$place probe"
hangs "polling a barrier that a rank has skipped" 3 barrier "rank 0 +MPI_Recv.*ranks 1-2 +polling with MPI_Test"
program=$scratch/connected hangs "connected jobs" 1 polling "polling with MPI_Iprobe.*In the connected job .*polling with MPI_Iprobe"
await_all
