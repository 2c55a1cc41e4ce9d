# The C tests pass with half of the ranks on each of two nodes, so that shared memory and TCP mix.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
# Hydra ends all ranks of a host when one dies of a signal. launchers-on-two-nodes.sh has fault tolerance between nodes.
VOLLEY_TCP_INTERFACE=any "$root/c-tests/run" --most-ranks 4 --once --but recovery --mpiexec "$(printf %q "${on_two_nodes[@]}")"
