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
