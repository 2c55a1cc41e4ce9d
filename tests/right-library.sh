# Under `volley run`, whatever a rank loads or starts gets Volley's library. Another MPI, or two, is an error.
source "$(dirname "$0")/common.bash"
has "choosing the library" mpicc.mpich mpicc.openmpi "$build/lib/libmpi.so.40" || exit 0
export MPICH_CC=cc OMPI_CC=cc
run=("$build/bin/volley" run) mpiexec=$build/bin/mpiexec
hello=$root/tests/project/hello.c sources=$root/tests/right-library
greeting="^3 of 3 ranks on Volley$"
strict=(-Wall -Wextra -Werror)

cc "${strict[@]}" "$sources/interpreter.c" -o interpreter -ldl
# As in a conda environment, each file has its MPI library's folder in an RPATH, which LD_LIBRARY_PATH does not beat.
for family in mpich openmpi; do
  mkdir $family.lib
  rpath=-Wl,--disable-new-dtags,-rpath,$scratch/$family.lib
  mpicc.$family "$rpath" "$hello" -o $family
  mpicc.$family "$rpath" -shared -fPIC "$hello" -o $family.so
  ln -s "$(ldd $family | awk '$1 ~ /^libmpi(ch)?\.so/ { print $3 }')" $family.lib
  expect "$family: behind a script" 0 "$greeting" "${run[@]}" -n 3 sh -c "LD_LIBRARY_PATH=$family.lib ./$family; true"
  expect "$family: in a module" 0 "$greeting" "${run[@]}" -n 3 ./interpreter ./$family.so
done
"$build/bin/mpicc" -shared -fPIC "$hello" -o volley.so

# A binding such as mpi4py first opens the library itself, to learn its ABI.
ln -s libmpi.so.40 openmpi.lib/libmpi.so
for name in "$scratch"/openmpi.lib/libmpi.so{,.40} libmpi.so; do
  expect "opened as ${name#"$scratch"/}" 0 "$greeting" \
    "${run[@]}" -n 3 -x LD_LIBRARY_PATH=openmpi.lib ./interpreter "$name" ./openmpi.so
done
expect "a path that does not exist" 3 "No such file" "${run[@]}" ./interpreter ./libmpi.so.40
expect "two sonames of one ABI are one library" failure "MPI_Init: MPI has been initialized before" "${run[@]}" ./interpreter ./volley.so ./mpich.so
expect "with each call bound at once, as before glibc 2.35" 0 "$greeting" "${run[@]}" -n 3 env LD_BIND_NOW=1 ./mpich

expect "two ABIs in modules" 3 "openmpi.so needs libmpi.so.40 .* already has libmpich.so.12" \
  "${run[@]}" ./interpreter ./mpich.so ./openmpi.so
expect "two ABIs by a preload" failure "rank 0 has two MPI libraries, (.*(libmpich.so.12|libmpi.so.40)){2}" \
  "${run[@]}" --library libmpich.so.12 ./interpreter libmpi.so.40 ./mpich.so
"$build/bin/mpicc" "$hello" -Wl,--no-as-needed "$scratch/openmpi.so" -o both 2> /dev/null
expect "two ABIs in a program" 2 "./both has two MPI libraries, .*libmpi.so.12.*libmpi.so.40" "$mpiexec" -n 2 ./both

expect "mpiexec with a program on Open MPI" 2 "than Volley, .*libmpi.so.40.*volley run" "$mpiexec" -n 2 ./openmpi
expect "mpiexec with a program on MPICH" 2 "than Volley, .*libmpich.so.12.*volley run" "$mpiexec" -n 2 ./mpich
expect "mpiexec with a module on Open MPI" failure "Volley.*on-Open-MPI" "$mpiexec" -n 2 ./interpreter ./openmpi.so
cp "$(readlink -f mpich.lib/libmpich.so.12)" libmpich.so
expect "a library under its linker's name" 2 "than Volley, .*/libmpich.so .MPICH ABI.: start it with volley run" \
  "$mpiexec" -n 2 ./interpreter ./libmpich.so ./mpich.so
expect "Open MPI in a job of one rank" failure "Volley.*on-Open-MPI" "$mpiexec" -n 1 ./interpreter ./openmpi.so
expect "mpiexec with a script on MPICH" 2 "rank [01] is on another .*libmpich.so.12" "$mpiexec" -n 2 sh -c './mpich; true'

mpicc.mpich "${strict[@]}" "$sources/parent.c" -o parent
for launcher in "$mpiexec" mpiexec.hydra mpirun.openmpi; do
  expect "${launcher##*/} starts volley run" 0 "$greeting" env OMPI_MCA_rmaps_base_oversubscribe=1 \
    "$launcher" -n 1 "${run[@]}" ./mpich : -n 2 "${run[@]}" ./interpreter ./openmpi.so
done
expect "never several jobs of one rank" 2 "each would run a job of one rank" "$mpiexec" -n 2 "${run[@]}" -l ./mpich
expect "unless they are asked for" 0 "^(1 of 1 ranks on Volley.?){2}$" "$mpiexec" -n 2 "${run[@]}" -n 1 ./mpich
printf -v nested '%q ' "${run[@]}" ./openmpi
expect "or an MPI program starts them" 0 "^(1 of 1 ranks on Volley.?){2}$" "${run[@]}" -n 2 ./parent "$nested"
has "a static wrapper" /bin/busybox && expect "a static wrapper" 0 "$greeting" "${run[@]}" -n 3 /bin/busybox sh -c ./openmpi

mkdir "a tool"
mpicc.mpich "${strict[@]}" -shared -fPIC "$sources/profiler.c" -o "a tool/libprofiler.so"
mpicc.mpich "$sources/parent.c" -L"a tool" -lprofiler -Wl,-rpath,'$ORIGIN/a tool' -o profiled
expect "a linked profiler" 0 "^barrier.barrier$" "${run[@]}" -n 2 ./profiled
expect "a linked profiler behind a script" 0 "^barrier.barrier$" "${run[@]}" -n 2 sh -c ./profiled
expect "a preloaded profiler" 0 "^barrier.barrier$" "${run[@]}" -n 2 -x LD_PRELOAD=libprofiler.so -x LD_LIBRARY_PATH="a tool" ./parent

mpicc.mpich "${strict[@]}" "$sources/starter.c" -o starter
expect "a child of another ABI" 0 "1 of 1 ranks on Open M" "${run[@]}" ./parent ./openmpi
expect "a program that the rank executes before MPI_Init" 0 "$greeting" "${run[@]}" -n 3 ./starter ./openmpi
expect "a child keeps the user's preload alone" 0 "^libm.so.6$" "${run[@]}" -n 1 -x LD_PRELOAD=libm.so.6 ./parent "printenv LD_PRELOAD"
printf -v nested '%q ' "${run[@]}" -n 3 ./openmpi
expect "a job within a job" 0 "$greeting" "${run[@]}" ./parent "$nested"
expect "a job within a preload" 0 "$greeting" "$mpiexec" -n 1 -x LD_PRELOAD="$build/lib/libmpich.so.12" ./parent "$nested"

for sanitizer in address thread; do
  mpicc.mpich -fsanitize=$sanitizer "$hello" -o $sanitizer
  expect "-fsanitize=$sanitizer" 0 "$greeting" "${run[@]}" -n 3 ./$sanitizer
  expect "the same behind a script" 0 "$greeting" "${run[@]}" -n 3 --library libmpich.so.12 sh -c ./$sanitizer
done
has valgrind valgrind && expect valgrind 0 "^1 of 1 ranks on Volley$" "${run[@]}" valgrind -q --error-exitcode=99 ./mpich
has gdb gdb && expect gdb 0 "Breakpoint 1, [^#]*MPI_Finalize[^#]*#0 .* main " \
  "${run[@]}" gdb -q -nx -batch -ex "break MPI_Finalize" -ex run -ex backtrace -ex continue ./openmpi
exit 0
