# Fortran mixed with C, and programs that were built on the Fortran and C++ libraries of MPICH's family.
source "$(dirname "$0")/common.bash"
expect "no Fortran compiler" 0 "Leaving out the Fortran bindings" make -C "$root" fortran FC=/nonexistent
has Fortran gfortran || exit 0
export MPICH_CC=cc MPICH_CXX=c++ MPICH_FC=gfortran
sources=$root/tests/languages tests=$root/c-tests/fortran

# mixed MPICC MPIFORT: builds the program of two languages.
mixed() {
  "$1" -Wall -Wextra -Werror -c "$sources/mixed.c" -o half.o
  "$2" -I"$tests" "$sources/mixed.f90" half.o -o program
}
launch() { "$build/bin/mpiexec" -timeout 60 -n "$@"; }

own_mixed() { mixed "$build/bin/mpicc" "$build/bin/mpifort" && launch 2 ./program; }
own_fixed() { "$build/bin/mpif77" "$sources/fixed.f" -o program && launch 2 ./program; }
if has "Volley's Fortran" "$build/bin/mpifort"; then
  expect "Fortran with C" 0 "^done.done$" own_mixed
  expect "fixed form" 0 "2 3\.0.2 3\.0$" own_fixed
fi

# preloaded RANKS PROGRAM: runs it with Volley in place of the C library $soname, and fails unless that starts MPI.
preloaded() {
  rm -f loader.*
  launch "$1" env LD_PRELOAD="$build/lib/$soname" LD_DEBUG=bindings LD_DEBUG_OUTPUT=loader "$2" || return
  grep -qE "to $build/lib/$soname .* symbol .P?MPI_Init(_thread)?'" loader.*
}
built() { "$@" -o program && preloaded 2 ./program; }
their_mixed() { mixed "$@" && preloaded 2 ./program; }

# vendor NAME SONAME MPICC MPIFORT MPICXX
vendor() {
  has "$1" "${@:3}" || return 0
  soname=$2
  for test in mpif_h use_mpi_f08; do
    expect "$1: $test" 0 "" built "$4" -w -fallow-argument-mismatch "$tests/$test.f90"
  done
  expect "$1: Fortran with C" 0 "done.done$" their_mixed "$3" "$4"
  expect "$1: C++" 0 "done.done$" built "$5" "$sources/classes.cpp"
}
vendor "Debian's MPICH" libmpich.so.12 mpicc.mpich mpifort.mpich mpicxx.mpich
vendor "conda-forge's MPICH" libmpi.so.12 "$peers"/mpich/bin/{mpicc,mpifort,mpicxx}

intel=$peers/impi
if has "Intel MPI" "$intel/lib/libmpifort.so.12"; then
  soname=libmpi.so.12 flags=(-I"$intel/include" -L"$intel/lib" -Wl,-rpath,"$intel/lib")
  expect "Intel MPI: mpif_h" 0 "" built gfortran -w -fallow-argument-mismatch "$tests/mpif_h.f90" "${flags[@]}" -lmpifort -lmpi
  expect "Intel MPI: C++" 0 "done.done$" built c++ "$sources/classes.cpp" "${flags[@]}" -lmpicxx -lmpi
fi
