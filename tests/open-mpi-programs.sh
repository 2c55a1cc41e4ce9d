# Programs that were built for Open MPI run on libmpi.so.40 by preload.
source "$(dirname "$0")/common.bash"
library=$build/lib/libmpi.so.40
has "Open MPI's ABI" "$library" mpicc.openmpi || exit 0
on_volley() { timeout -k 5 200 "$build/bin/mpiexec" -n "$1" -x LD_PRELOAD="$library" "${@:2}"; }

hpc_challenge() {
  sed 's/^1000 *Ns/300 Ns/' /usr/share/doc/hpcc/examples/_hpccinf.txt > hpccinf.txt
  on_volley 4 hpcc
  grep ^Success= hpccoutf.txt
}
has hpcc hpcc /usr/share/doc/hpcc/examples/_hpccinf.txt && expect hpcc 0 'Success=1$' hpc_challenge

# A Lennard-Jones crystal melts. The table of temperatures and energies must be the one that Open MPI gives.
melt() {
  printf '%s\n' 'lattice fcc 0.85' 'region box block 0 6 0 6 0 6' 'create_box 1 box' 'create_atoms 1 box' 'mass 1 1' \
    'velocity all create 3 4242 loop geom' 'pair_style lj/cut 2.5' 'pair_coeff 1 1 1 1' 'fix move all nve' \
    'thermo 25' 'run 100' > melt.in
  on_volley 4 lmp -in melt.in | grep -A5 Step > ours
  timeout 100 mpiexec.openmpi --oversubscribe --mca pml ob1 --mca btl self,vader -n 4 lmp -in melt.in | grep -A5 Step > theirs
  diff ours theirs && cat ours
}
has LAMMPS lmp mpiexec.openmpi && expect LAMMPS 0 'TotEng.* 100 ' melt

old_bindings() {
  mpicxx.openmpi -x c++ -o bindings - <<'END'
#include <cstdio>
#include <mpi.h>
int main() {
  MPI::Init();
  int one = 1, sum;
  MPI::COMM_WORLD.Allreduce(&one, &sum, 1, MPI::INT, MPI::SUM);
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  MPI_Get_library_version(version, &one);
  if (MPI::COMM_WORLD.Get_rank() == 0) std::printf("%d ranks on %s\n", sum, version);
  MPI::Finalize();
}
END
  on_volley 3 ./bindings
}
has "C++" c++ && expect "Open MPI's C++ bindings" 0 "3 ranks on Volley" old_bindings
exit 0
