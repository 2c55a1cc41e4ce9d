# Fortran programs for Open MPI's ABI: those that Open MPI's own wrappers build, and those that Volley's do.
source "$(dirname "$0")/common.bash"
has "Open MPI's Fortran" "$build/lib/libmpi_mpifh.so.40" gfortran || exit 0
export OMPI_CC=cc OMPI_FC=gfortran
tests=$root/c-tests/fortran sources=$root/tests/open-mpi
volley() { "$build/bin/volley" run -timeout 60 -n "$@"; }
launch() { "$build/bin/mpiexec" -timeout 60 -n "$@"; }

# built LAUNCHER COMPILER ARGUMENT...
built() { "${@:2}" -w -I"$tests" -o program && "$1" 3 ./program; }
# mixed LAUNCHER MPICC MPIFORT
mixed() {
  # Open MPI 4.1 lacks the C type for a status of mpi_f08.
  "$2" -c "$root/tests/languages/mixed.c" -o half.o 2> /dev/null ||
    "$2" -DMPI_F08_status=MPI_Fint -DMPI_Status_f082c=MPI_Status_f2c -c "$root/tests/languages/mixed.c" -o half.o
  built "$1" "$3" "$root/tests/languages/mixed.f90" half.o
}

# The names that programs can import from the Fortran libraries in a folder.
names() {
  nm -D --defined-only "$1"/libmpi{,_mpifh,_usempi_ignore_tkr,_usempif08}.so.40 |
    awk '$3 ~ /^(p?mpix?_[a-z0-9_]*_|P?MPIX?_[A-Z0-9_]*|__mpi_.*|ompi_f08_.*)$/ { print $3 }' | sort -u
}
# These are private to Open MPI, or misspelt.
excused='_session_set_info|_f90|_ineighbor_alltoallv_init'
lacking() { comm -13 <(names "$build/lib") <(names "$1") | { ! grep -viE "$excused"; }; }

# The constants of mpif.h in a folder that Volley's has with another value.
values() { (cd "$1" && cat mpif*.h) | tr -d ' ' | tr a-z A-Z | sed -n 's/^PARAMETER(\(MPI_.*\)=\([-0-9]*\))$/\1 \2/p' | sort -u; }
differing() {
  join <(values "$build/include/ompi") <(values "$1") |
    awk '$2 != $3 + 0 && $1 !~ /VERSION$|^MPI_MAX_/ { print } END { print (NR > 200 ? "compared" : "too few") }'
}

# vendor NAME MPICC MPIFORT LIB INCLUDE
vendor() {
  has "$1" "${@:2}" || return 0
  expect "$1: every name" 0 '^$' lacking "$4"
  expect "$1: every constant" 0 '^compared$' differing "$5"
  expect "$1: mpif.h" 0 "" built volley "$3" -fallow-argument-mismatch "$tests/mpif_h.f90"
  expect "$1: from a script" 0 "" volley 2 sh -c ./program
  expect "$1: with its library named" 0 "" volley 2 --library libmpi.so.40 sh -c ./program
  if printf 'use mpi_f08\nend\n' > probe.f90 && "$3" -fsyntax-only probe.f90 2> /dev/null; then
    expect "$1: use mpi" 0 "" built volley "$3" "$tests/use_mpi.f90"
    expect "$1: mpi_f08" 0 "" built volley "$3" "$tests/use_mpi_f08.f90"
    expect "$1: by preload" 0 "" launch 2 -x LD_PRELOAD="$(echo "$build"/lib/libmpi*.so.40)" ./program
    expect "$1: Fortran with C" 0 "done.done.done$" mixed volley "$2" "$3"
  else
    skip "$1: its modules are for another compiler"
  fi
}
debian=(/usr/lib/*/openmpi)
vendor "Debian's Open MPI" mpicc.openmpi mpifort.openmpi "${debian%/*}" "$debian/include"
vendor "conda-forge's Open MPI" "$peers"/openmpi/{bin/mpicc,bin/mpifort,lib,include}

for test in mpif_h use_mpi use_mpi_f08 large_counts; do
  expect "mpifort_ompi: $test" 0 "" built launch "$build/bin/mpifort_ompi" "$tests/$test.f90"
done
expect "mpifort_ompi: Fortran with C" 0 "done.done.done$" mixed launch "$build"/bin/mpi{cc,fort}_ompi

# A program in C loads plugins, each with its own copies of the sentinels.
host=(-DLIBRARY='"libmpi.so.40"' "$root/tests/fortran/host.c")
plugins() {
  "$build/bin/mpifort_ompi" -shared -fPIC -DBINDING=77 -Wl,-Bsymbolic "$root/tests/fortran/sentinels.F90" -o old.so
  "$build/bin/mpifort_ompi" -shared -fPIC -DBINDING=8 -fno-underscoring "$root/tests/fortran/sentinels.F90" -o new.so
  cc "${host[@]}" -o host
  launch 2 ./host ./old.so ./old.so ./new.so
}
expect "mpifort_ompi: plugins" 0 "" plugins

if has "Open MPI's wrappers" mpicc.openmpi mpifort.openmpi; then
  late_plugin() {
    mpifort.openmpi -shared -fPIC "$sources/plugin.f90" -o plugin.so
    mpicc.openmpi "${host[@]}" -Wl,--no-as-needed -o host
    volley 2 ./host libmpi.so.40 ./plugin.so
  }
  expect "a Fortran plugin of a C program" 0 "" late_plugin

  profiled() {
    mpicc.openmpi -shared -fPIC "$sources/profiler.c" -o profiler.so
    printf 'use mpi\ncall MPI_Init(i)\ncall MPI_Barrier(MPI_COMM_WORLD, i)\ncall MPI_Finalize(i)\nend\n' > barrier.f90
    mpifort.openmpi barrier.f90 "$PWD/profiler.so" -o program
    volley 1 ./program
  }
  expect "a linked profiler sees a call once" 0 "^barrier in Fortran$" profiled
  expect "Open MPI's own Fortran library" failure "own libmpi_mpifh.so.40.*volley run" \
    launch 2 -x LD_PRELOAD="$build/lib/libmpi.so.40" ./program
fi
exit 0
