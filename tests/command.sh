# `volley run`, `check` and `info`, from a prefix whose path the loader could not take in LD_PRELOAD.
source "$(dirname "$0")/common.bash"
PREFIX="$scratch/a prefix" DESTDIR='' "$root/packaging/install" "$build" > /dev/null
volley="$scratch/a prefix/bin/volley"
hello=$root/tests/project/hello.c
greeting="^3 of 3 ranks on Volley$"
export MPICH_CC=cc

# needing SONAME PROGRAM SYMBOL...: builds a program that imports the symbols from a library that is then removed.
needing() {
  printf 'void %s(void) {}\n' "${@:3}" > stub.c
  cc -shared -fPIC stub.c -Wl,-soname,"$1" -o stub.so
  { printf 'void %s(void);\n' "${@:3}"; echo 'int main(void) {'; printf '%s();\n' "${@:3}"; echo '}'; } > caller.c
  cc caller.c stub.so -o "$2"
  rm stub.so
}

for pair in mpich:libmpich.so.12 openmpi:libmpi.so.40; do
  family=${pair%:*} library=${pair#*:}
  has "a program built for Debian's $family" "mpicc.$family" "$build/lib/$library" || continue
  "mpicc.$family" "$hello" -o $family
  expect "run a program built for Debian's $family" 0 "$greeting" "$volley" run -n 3 ./$family
  expect "check it" 0 "imports [0-9]+ MPI functions from $library.*implements them all" "$volley" check $family
done

if has "a program with its library's path built in" "$peers/mpich/bin/mpicc"; then
  "$peers/mpich/bin/mpicc" -shared -fPIC -Dmain=greet "$hello" -Wl,--disable-new-dtags,-rpath,"$peers/mpich/lib" -o libgreet.so
  echo 'int greet(int, char **); int main(int count, char **words) { return greet(count, words); }' > indirect.c
  cc indirect.c "$scratch/libgreet.so" -Wl,--allow-shlib-undefined -o indirect
  expect "run a program that needs MPI through a library" 0 "$greeting" "$volley" run -n 3 ./indirect
  expect "check it" 0 "imports 7 MPI functions from libmpi.so.12" "$volley" check ./indirect
  expect "run it from a script" 0 "$greeting" "$volley" run -n 3 sh -c ./indirect
  expect "name its library" 0 "$greeting" "$volley" run --library libmpi.so.12 -n 3 sh -c ./indirect
  expect "name it after other options" 0 "$greeting" "$volley" run -n 3 --library=libmpi.so.12 sh -c ./indirect
  expect "name the wrong one" 2 "is libmpi.so.40, but ./indirect needs libmpi.so.12" "$volley" run --library libmpi.so.40 ./indirect
  expect "name it to mpiexec" 2 "an option of volley run" "$build/bin/mpiexec" --library libmpi.so.12 ./indirect
fi

if has "the standard ABI" "$peers/mpich/bin/mpicc_abi" "$build/lib/libmpi_abi.so.1"; then
  "$peers/mpich/bin/mpicc_abi" "$hello" -o standard
  expect "run a program built for the standard ABI" 0 "$greeting" "$volley" run -n 3 ./standard
fi

needing libmpi.so.12 lacking MPI_Init MPI_Comm_spawn MPIX_Teleport PMPI_Undo mpi_open_port_
expect "check lists what is lacking" 1 "^MPIX_Teleport.PMPI_Undo.volley: .*imports 5 .*lacks these 2" "$volley" check ./lacking
needing libmpi.so.20 old MPI_Init
expect "an ABI that Volley lacks" 2 "needs libmpi.so.20, an ABI that Volley lacks" "$volley" run ./old
echo 'int PMPI_Init(void) { return 0; } int main(void) { return PMPI_Init(); }' > static.c
cc static.c -o static-mpi
expect "a static MPI library" 2 "statically linked" "$volley" run ./static-mpi
if cc -static -s static.c -o static 2> /dev/null; then
  expect "a static program" 2 "statically linked" "$volley" check ./static
else
  skip "a static program: there is no static C library"
fi
expect "a program without MPI" 0 "^plain$" "$volley" run echo plain
expect "no such program" 2 "cannot read .*/nothing" "$volley" check ./nothing

# with_module COMMAND...: runs it with Volley's module loaded, and with no LD_LIBRARY_PATH before that.
with_module() {
  unset LD_LIBRARY_PATH
  eval "$(MODULEPATH="$build/share/modulefiles" modulecmd bash load volley)"
  "$@"
}
has "the module" modulecmd && expect "the module leaves other programs their libraries" 0 "^$build/bin/volley$" \
  with_module sh -c 'command -v volley; printf %s "$LD_LIBRARY_PATH"'

expect info 0 "libmpi.so.12 .*Transports.*Launchers.*VOLLEY_WORKERS=3 " env VOLLEY_WORKERS=" 3" "$volley" info
expect "info with a bad value" 2 "one of auto, shm, tcp, " env VOLLEY_TRANSPORT=udp "$volley" info
expect "info with a misspelt name" 0 "did you mean VOLLEY_TRANSPORT" env VOLLEY_TRANSPOT=shm "$volley" info
expect "the plan for one node" 0 "Barrier +Shared.*Bcast +Shared, from [0-9]+ bytes Tree" "$volley" info --plan 2
expect "the plan for several" 0 "64 ranks on 4 nodes.*Barrier +TwoLevel.*leaders of 4 nodes.*Dissemination" \
  "$volley" info --plan 64 4
expect "a plan for more nodes than ranks" 2 'number of nodes is "9", but must be from 1 to 4' "$volley" info --plan 4 9
expect "docs/settings.md is what 'make header' writes" 0 "" diff "$root/docs/settings.md" <("$build/bin/volley" info --markdown)
