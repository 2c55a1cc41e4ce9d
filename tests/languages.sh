# Fortran mixed with C, and programs that were built on the Fortran and C++ libraries of MPICH's family.
source "$(dirname "$0")/common.bash"
expect "no Fortran compiler" 0 "Leaving out the Fortran bindings" make -C "$root" fortran FC=/nonexistent
has Fortran gfortran || exit 0
export MPICH_CC=cc MPICH_CXX=c++ MPICH_FC=${MPICH_FC:-gfortran}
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
  expect "fixed form" 0 "2 3\.0 4.2 3\.0 4$" own_fixed
fi

# Runs ./program on the vendor's libraries in $libraries, with Volley in place of $soname. Fails unless that starts MPI.
preloaded() {
  rm -f loader.*
  launch 2 env LD_LIBRARY_PATH="$libraries" LD_PRELOAD="$build/lib/$soname" LD_DEBUG=bindings LD_DEBUG_OUTPUT=loader \
    ./program || return
  grep -qE "to $build/lib/$soname .* symbol .P?MPI_Init(_thread)?'" loader.*
}
built() { "$@" -o program && preloaded; }
their_mixed() { mixed "$@" && preloaded; }

# vendor NAME MPICC MPIFORT MPICXX
vendor() {
  has "$1" "${@:2}" || return 0
  expect "$1: mpif.h" 0 "" built "$3" -w -fallow-argument-mismatch "$tests/mpif_h.f90"
  expect "$1: C++" 0 "done.done$" built "$4" "$sources/classes.cpp"
  if printf 'use mpi_f08\nend\n' > probe.f90 && "$3" -fsyntax-only probe.f90 2> /dev/null; then
    expect "$1: mpi_f08" 0 "" built "$3" "$tests/use_mpi_f08.f90"
    expect "$1: large counts" 0 "" built "$3" "$tests/large_counts.f90"
    expect "$1: Fortran with C" 0 "done.done$" their_mixed "$2" "$3"
  else
    skip "$1: its modules are for another compiler than $MPICH_FC"
  fi
}
soname=libmpich.so.12 libraries=
vendor "Debian's MPICH" mpicc.mpich mpifort.mpich mpicxx.mpich
soname=libmpi.so.12 libraries=$peers/mpich/lib
vendor "conda-forge's MPICH" "$peers"/mpich/bin/{mpicc,mpifort,mpicxx}

libraries=$peers/impi/lib
if has "Intel MPI" "$libraries/libmpifort.so.12"; then
  flags=(-w -I"$peers/impi/include" -L"$libraries" -lmpi)
  expect "Intel MPI: mpif.h" 0 "" built gfortran -fallow-argument-mismatch "$tests/mpif_h.f90" -lmpifort "${flags[@]}"
  expect "Intel MPI: C++" 0 "done.done$" built c++ "$sources/classes.cpp" -lmpicxx "${flags[@]}"
fi

# The BLACS tester, for one precision. Its last test aborts the job.
blacs=(/usr/lib/*/scalapack/mpich-tests/BLACS)
tester() {
  cp "$blacs"/*.dat .
  sed -i "s/^5 \(.*precisions\)/1 \1/; s/^'I' .*'Z'/'Z'/" bt.dat
  "$build/bin/volley" run -timeout 100 -n 4 "$blacs/$1"
}
for program in xFbtest xCbtest; do
  has ScaLAPACK "$blacs/$program" && expect "ScaLAPACK's $program" failure \
    "( [1-9][0-9]* PASSED, +[0-9]+ SKIPPED, +0 FAILED.*){5}PASSED  BLACS_SET/BLACS_GET TESTS.*volley: rank 2: MPI_Abort" tester $program
done
