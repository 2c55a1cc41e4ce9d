# Between two nodes, others' benchmarks run, and each fault ends the job with the rank, the host and the cause.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
"$build/bin/mpicc" "$root/tests/project/hello.c" -o hello
"$build/bin/mpicc" "$root/tests/nodes/faults.c" -o faults

expect "2 nodes of 2 ranks" 0 "^4 of 4 ranks on Volley$" "${on_two_nodes[@]}" -n 4 ./hello
expect "an abort on the other node" 7 "MPI_Abort" "${on_two_nodes[@]}" -n 4 ./hello 7
expect "one node needs no UCX" 0 "^2 of 2 " env VOLLEY_UCX_LIBRARY=/nonexistent "$build/bin/mpiexec" -n 2 ./hello
expect "a missing UCX" failure "rank [01]: .*cannot be loaded on host node[12]: /nonexistent: .*VOLLEY_UCX_LIBRARY" \
  env VOLLEY_UCX_LIBRARY=/nonexistent "${on_two_nodes[@]}" -n 2 ./hello
expect "a device that is not there" failure "rank [01]: .*UCX cannot start .*UCX_NET_DEVICES.* on host node[12]" \
  env UCX_NET_DEVICES=eth9 "${on_two_nodes[@]}" -n 2 ./hello
expect "shared memory forced" failure "VOLLEY_TRANSPORT is shm, but the job spans 2 nodes" \
  env VOLLEY_TRANSPORT=shm "${on_two_nodes[@]}" -n 2 ./hello

lost="(rank 0: cannot reach rank 1 on host node2 from host node1|rank 1: cannot reach rank 0 on host node1 from host node2): "
expect "an unreachable peer" failure "$lost[A-Z]" env UCX_NET_DEVICES=lo "${on_two_nodes[@]}" -n 2 ./hello
# The shell hides the death from the launcher.
expect "a dead peer" failure "$lost[A-Z]" "${on_two_nodes[@]}" -n 2 sh -c './faults dead || sleep 20'

printf "%s\n" 0 8 4096 131072 > sizes
for name in MPI1 RMA; do
  has "IMB-$name" "$peers/impi/bin/IMB-$name" || continue
  expect "IMB-$name" 0 " 131072 .*entering MPI_Finalize" \
    "${on_two_nodes[@]}" -n 4 env LD_PRELOAD="$build/lib/libmpi.so.12" "$peers/impi/bin/IMB-$name" \
    -npmin 4 -iter 5 -msglen sizes
done

# cut_link MODE: the job must end, on both nodes, within 2 seconds of its time-out.
cut_link() {
  rm -f running
  VOLLEY_PEER_TIMEOUT=2 timeout -k 2 30 "${on_two_nodes[@]}" -n 2 ./faults "$1" &
  local job=$! status=0
  for _ in {1..200}; do [[ ! -e running ]] || break; sleep 0.1; done
  "$root/tests/nodes/rsh" 192.0.2.2 ip link set eth0 down
  sleep 4
  grep -qsx faults /proc/[0-9]*/comm && echo "ranks remain" || echo "no rank remains"
  "$root/tests/nodes/rsh" 192.0.2.2 ip link set eth0 up
  wait $job || status=$?
  ip neighbour flush dev eth0
  return $status
}
for mode in busy idle; do
  expect "a link that is cut while the ranks are $mode" failure \
    "${lost}nothing has come from its node for 2 s.*no rank remains" cut_link $mode
done
