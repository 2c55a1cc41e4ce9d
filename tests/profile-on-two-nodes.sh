# A profile follows waits from node to node, even if their clocks differ, and a job that ends early leaves parts that join.
# Runs alone: it compares times.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
source "$root/tests/profile/setup.bash"

# The second node's clock is an hour ahead, if the kernel has time namespaces.
skewed=("$causes")
if unshare --time true 2> /dev/null; then
  skewed=(sh -c '[ "$(hostname)" = node1 ] || set -- unshare --time --monotonic 3600 "$@"; exec "$@"' - "$causes")
fi
job=("${on_two_nodes[@]}" -n 4 "${skewed[@]}")

meanwhile "imbalance" 0 "4 ranks on 2 hosts" finds imbalance 3 imbalance 2.7 "${job[@]}" imbalance
meanwhile "a chain" 0 "" finds late_sender 3 chain 3 "${job[@]}" chain
await_all
meanwhile "threads" 0 "" finds late_sender 1 threads 3 "${on_two_nodes[@]}" -n 2 "${skewed[@]}" threads
meanwhile "a timeline" 0 "" traces 5 "${on_two_nodes[@]}" -n 2 "${skewed[@]}" late-sender 5
await_all
parts() {
  VOLLEY_PROFILE=on VOLLEY_TIMEOUT=2 timeout 100 "${job[@]}" hang 2> log || grep -c "profile of" log
  "$volley" report causes.*.volley
}
expect "a time-out" 0 "^1.profile of causes: 4 ranks on 2 hosts.*waiting for rank 1, in MPI_Barrier" parts
