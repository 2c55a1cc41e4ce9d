# The C tests pass with half of the ranks on each of two nodes, so that shared memory and TCP mix.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
VOLLEY_TCP_INTERFACE=any "$root/c-tests/run" --most-ranks 4 --once --ft=-disable-auto-cleanup \
  --mpiexec "$(printf %q "${on_two_nodes[@]}")"
