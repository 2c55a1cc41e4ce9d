# Across nodes a deadlock gets one report, a likely hang one notice, a time-out a table from each, and a slow program is left alone.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
source "$root/tests/faults/setup.bash"
compile slow stuck likely

for scene in "${slow_scenes[@]}"; do
  meanwhile "only slow: $scene" 0 '^$' "${on_two_nodes[@]}" -n 4 "$scratch/slow" "$scene"
done
await_all

reports() { "$@" > log 2>&1 || echo "reports: $(grep -c 'deadlock:' log)"; cat log; }
meanwhile "a cycle through both nodes" 0 "^reports: 1.*rank 0 -> rank 1 -> rank 2 -> rank 3 -> rank 0.*rank 3 +MPI_Send.*at stuck.c:[0-9]+ in ring" \
  reports "${on_two_nodes[@]}" -n 4 "$scratch/stuck" ring
meanwhile "a cycle within one node" 0 "^reports: 1.*rank 0 -> rank 1 -> rank 0. On node1:" \
  reports "${on_two_nodes[@]}" -n 4 "$scratch/stuck" pair
tables="(node1:.*rank 1 +MPI_Recv.*node2:.*ranks 2-3 +MPI_Recv|node2:.*ranks 2-3 +MPI_Recv.*node1:.*rank 1 +MPI_Recv)"
meanwhile "a time-out" 124 "timed out after 3 s .* On $tables" \
  env VOLLEY_TIMEOUT=3 "${on_two_nodes[@]}" -n 4 "$scratch/stuck" busy-root
await_all

meanwhile "a likely hang through both nodes" 0 "^notices: 1.*rank 2 -> rank 3 -> rank 0.*rank 3 +MPI_Recv.*at likely.c:" \
  noticed "${on_two_nodes[@]}" -n 4 "$scratch/likely" idle-threads
meanwhile "ranks that poll" 0 "^notices: 1.*ranks 0-3 +polling with MPI_Iprobe" noticed "${on_two_nodes[@]}" -n 4 "$scratch/likely" napping
meanwhile "one within each node" 0 "^notices: 1.*the cycle is .* On node[12]:" noticed "${on_two_nodes[@]}" -n 7 "$scratch/likely" pairs
meanwhile "no notice: computing-thread" 0 '^$' "${on_two_nodes[@]}" -n 4 "$scratch/likely" computing-thread
await_all
