# Ranks find their nodes from what each real launcher tells, and a large job fetches PMIx's values on demand.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
"$build/bin/mpicc" -Wall -Wextra -Werror -I"$root/c-tests" "$root/tests/launchers/nodes.c" -o nodes
export PRTE_MCA_if_include=eth0 OMPI_MCA_oob_tcp_if_include=eth0
rsh=$root/tests/nodes/rsh

# on_demand LABEL LIBPMIX LAUNCHER OPTION...
on_demand() {
  has "$1" "$2" "$3" || return 0
  cc -Wall -Wextra -Werror -shared -fPIC -DRANKS=66 "$root/tests/launchers/frugal_pmix.c" \
    -Wl,--no-as-needed,-rpath,"$(dirname "$2")" "$2" -o frugal_pmix.so
  expect "$1" 0 "^66 ranks on 2 nodes$" "${@:3}" --host 192.0.2.1:30,192.0.2.2:36 --bind-to none -n 66 \
    env VOLLEY_PMIX_LIBRARY="$scratch/frugal_pmix.so" ./nodes
}
on_demand "Open MPI 4" /usr/lib/*/libpmix.so.2 orterun --map-by node --mca plm_rsh_agent "$rsh"
on_demand "Open MPI 5" "$peers/openmpi/lib/libpmix.so.2" "$peers/openmpi/bin/mpirun" --prtemca plm_ssh_agent "$rsh"

# Intel's Hydra looks up the hosts' names.
on_each 'hostname 192.0.2.$node'
printf '192.0.2.1:%s\n192.0.2.2:%s\n' 1 2 2 1 > machines
! has "Intel's Hydra" "$peers/impi/bin/mpiexec.hydra" || expect "Intel's Hydra, with a mapping in segments" 0 "^6 ranks on 2 nodes$" \
  env I_MPI_PMI_VALUE_LENGTH_MAX=30 "$peers/impi/bin/mpiexec.hydra" -launcher rsh -launcher-exec "$rsh" -machinefile machines -n 6 ./nodes

"$build/bin/mpicc" "$root/tests/launchers/spawn.c" -o app
hosts=192.0.2.1,192.0.2.2
echo 192.0.2.2 > second
# spawns LABEL LAUNCHER OPTION...
spawns() {
  has "$1" "$2" || return 0
  expect "$1, spawning on hosts" 0 "1/4 program 0 on 192.0.2.2 .*2/4 program 1 on 192.0.2.1 .*3/4 program 2 on 192.0.2.2 " \
    "${@:2}" -n 2 ./app spawn 2 host=192.0.2.2 ./app show + 1 ./app show + 1 hostfile=second ./app show
}
hydra=(-launcher rsh -launcher-exec "$rsh" -ppn 1 -hosts $hosts)
spawns "MPICH 4's Hydra" mpiexec.hydra -iface eth0 "${hydra[@]}"
spawns "MPICH 5's Hydra" "$peers/mpich/bin/mpiexec" -iface eth0 "${hydra[@]}"
spawns "Intel's Hydra" "$peers/impi/bin/mpiexec.hydra" "${hydra[@]}"
spawns "Open MPI 4" orterun --host 192.0.2.1:4,192.0.2.2:4 --map-by node --mca plm_rsh_agent "$rsh"
spawns "Open MPI 5" "$peers/openmpi/bin/mpirun" --host $hosts --prtemca plm_ssh_agent "$rsh"
expect "no launcher, spawning on another host" 0 "^spawn error: .*192.0.2.2 is another host" ./app spawn 1 host=192.0.2.2 ./app

any_status() { timeout -k 5 120 "$@" || true; }
expect "both nodes learn of Hydra's -disable-auto-cleanup" 0 "3 of 4 have survived" \
  any_status mpiexec.hydra -iface eth0 "${hydra[@]}" -disable-auto-cleanup -n 4 ./app die exit
for launcher in mpiexec.hydra "$peers/openmpi/bin/prterun" orterun; do
  has "handed to $launcher" "$launcher" || continue
  ours=(env MPIEXEC_LAUNCHER="$launcher" "$build/bin/mpiexec" -hosts $hosts -launcher-exec "$rsh")
  expect "handed to $launcher, children get the variables" 0 "0/1 program 0 .* A=given$" \
    "${ours[@]}" -x A=given -n 2 ./app spawn 1 ./app show
  [[ $launcher == orterun ]] && outcome="it has no fault tolerance" || outcome="3 of 4 have survived"
  expect "handed to $launcher, a death" 0 "$outcome" any_status "${ours[@]}" --with-ft ulfm -n 4 ./app die kill
done
