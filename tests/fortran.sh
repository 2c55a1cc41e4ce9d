# The ways to compile, link, load and end a Fortran program.
source "$(dirname "$0")/common.bash"
has "Volley's Fortran" "$build/bin/mpifort" gfortran || exit 0
sources=$root/tests/fortran
fc() { "$build/bin/mpifort" "$@"; }
launch() { "$build/bin/mpiexec" -timeout 60 -n "$@"; }
echo '{ global: sentinels; local: *; };' > exports.map
"$build/bin/mpicc" -c "$sources/main.c"
cc "$sources/host.c" -o host

# plugins FIRST BINDING: one host loads a plugin of each kind.
plugins() {
  local flags files=() ways=("" "" -Wl,-Bsymbolic -Wl,--version-script=exports.map "-O2 -flto" -fno-underscoring)
  ! command -v ld.gold > /dev/null || ways+=(-fuse-ld=gold "-fuse-ld=gold -Wl,-Bsymbolic")
  for flags in "${ways[@]}"; do
    files+=("./$2-${#files[@]}${flags//[^a-zA-Z]/}.so")
    fc -shared -fPIC -DBINDING="$2" $flags "$sources/sentinels.F90" -o "${files[-1]}"
  done
  launch 2 ./host "${1:-${files[0]}}" "${files[@]}" "${files[@]}"
}
expect "plugins with mpif.h" 0 "" plugins "" 77
expect "plugins with mpi_f08, after MPI_Init" 0 "" plugins "$build/lib/libmpi.so.12" 8

program() { fc -DBINDING="$1" "${@:2}" "$sources/sentinels.F90" main.o -o program && launch 2 ./program; }
for binding in 77 90 8; do
  expect "$binding: hidden symbols" 0 "" program $binding -fvisibility=hidden -fno-underscoring -fpack-derived -std=f2008
  expect "$binding: other kinds" 0 "" program $binding -fsecond-underscore -fdefault-real-8 -no-pie -fno-pie
done
expect "promoted reals, as f2c calls" 0 "" program 77 -freal-4-real-8 -ff2c

printf "      INCLUDE 'mpif.h'\n      END\n" > bare.f
for include in "$build/include" "$build/include/volley"; do
  for flags in "-std=f95 -pedantic -Wall -fimplicit-none" "-std=f2008 -ffree-form" -ffixed-line-length-132; do
    expect "${include#"$build/"}/mpif.h with $flags" 0 "" gfortran -I"$include" -Werror $flags -fsyntax-only bare.f
  done
done
expect "mpif.h with wide integers" 1 "mpi_needs_integer_of_4_bytes" fc -fdefault-integer-8 -c bare.f
expect "mpif.h with promoted integers" 1 "mpi_needs_integer_of_4_bytes" fc -finteger-4-integer-8 -c bare.f
expect "mpif.h with demoted reals" 1 "Ambiguous interfaces" fc -freal-8-real-4 -c bare.f
expect "MPI_INTEGER with wide integers" 2 "uses MPI_INTEGER, .* but -fdefault-integer-8" program 8 -fdefault-integer-8
expect "MPI_Wtick with a wide result" 2 "uses MPI_Wtick, .* -ff2c" program 90 -ff2c -fdefault-real-8

built() { fc "$@" -o program && launch 2 ./program; }
expect "a program's own names" 0 "" built "$sources/names.f90"

own='call s(1.0)\nend\nsubroutine s(i)\nend\n'
twice='call MPI_Bcast(1, 1, 0, 0, 0, i)\ncall MPI_Bcast(x, 1, 0, 0, 0, i)\n'
printf "$own" > plain.f90
printf "use mpi\n$twice$own" > module.f90
printf "include 'mpif.h'\n$twice$own" > header.f90
printf "use mpi, only: MPI_REAL\n${twice}end\n" > only.f90
printf '#define SHARE(x) call MPI_Bcast(x, 1, 0, 0, 0, i)\nSHARE(1)\nSHARE(x)\nend\n' > macro.F90
echo 'int x;' > plain.c
expect "a program's own mismatch" 1 "Error: Type mismatch" fc -c plain.f90
expect "a program's own mismatch beside the module" 1 "Error: Type mismatch" fc -c module.f90
expect "the program's flag wins" 1 "Error: Type mismatch" fc -fno-allow-argument-mismatch -c header.f90
expect "buffers of two types, with no interface" 0 "" fc -c only.f90
expect "buffers of two types, in a macro" 0 "" fc -c macro.F90
expect "C under -Werror" 0 "" fc -Werror -c plain.c

# As a build system does it.
read -ra compile < <(fc -showme:compile) && read -ra link < <(fc -showme:link)
asked() { gfortran "${compile[@]}" -I"$root/c-tests/fortran" "$1" "${link[@]}" -o program && launch 1 ./program; }
expect "the wrapper's flags suit C" 0 "" cc "${compile[@]}" -Werror -c plain.c
expect "the wrapper's flags suit mpif.h" 0 "" asked "$root/c-tests/fortran/mpif_h.f90"
expect "the wrapper's flags hide nothing" 1 "Type mismatch in argument .i." asked header.f90

if has "another MPI library" mpicc.mpich; then
  printf '#include <mpi.h>\nvoid solver_(void) { MPI_Barrier(MPI_COMM_WORLD); }\n' > solver.c
  printf 'use mpi\ncharacter(MPI_MAX_LIBRARY_VERSION_STRING) v\ncall MPI_Init(i)\ncall solver
call MPI_Get_library_version(v, n, i)\nprint *, v(:6)\ncall MPI_Finalize(i)\nend\n' > version.f90
  MPICH_CC=cc mpicc.mpich -shared -fPIC solver.c -o solver.so
  expect "beside a library built for MPICH" 0 "Volley.*Volley" built version.f90 "$PWD/solver.so"
  expect "behind MPICH itself" 1 "calls would go to MPICH" env LD_PRELOAD=libmpich.so ./program
fi

# ended HOW FILE...: runs the program, and prints its status and the files.
ended() {
  rm -f ./*.txt
  timeout 60 ./abort "$1" > out.txt || echo "status $?"
  cat "${@:2}"
}
c++ -c "$sources/abort.cpp"
fc "$sources/abort.f90" abort.o -lstdc++ -o abort
all="status [1-9][0-9]*.printed.cout.numbered.new.stdio$"
for how in call print error; do
  expect "output before an abort: $how" 0 "$all" ended $how out.txt numbered.txt new.txt stdio.txt
done
fc -static-libgfortran "$sources/abort.f90" abort.o -lstdc++ -o abort
expect "output before an abort, with a static libgfortran" 0 "status 3.cout.printed.numbered$" ended call out.txt numbered.txt
