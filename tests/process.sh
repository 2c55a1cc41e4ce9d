# The library and mpiexec leave the program its standard streams and its way of exiting.
source "$(dirname "$0")/common.bash"
mpiexec=$build/bin/mpiexec
flags=(-Wall -Wextra -Werror -I"$root/c-tests")
"$build/bin/mpicc" "$root/tests/project/hello.c" -o hello
"$build/bin/mpicc" "${flags[@]}" "$root/c-tests/process/closed_streams.c" -o closed_streams
"$build/bin/mpicc" "${flags[@]}" -shared -fPIC "$root/tests/process/plugin.c" -o plugin.so
"$build/bin/mpicxx" "${flags[@]}" "$root/tests/process/global.cpp" -o global

for ranks in 1 3; do
  expect "mpiexec -n $ranks with only its output open" 0 "^$ranks of $ranks ranks on Volley$" \
    sh -c 'exec "$@" <&- 2>&-' - "$mpiexec" -n $ranks ./hello
  expect "mpiexec -n $ranks with no stream open" 7 "^$" sh -c 'exec "$@" <&- >&- 2>&-' - "$mpiexec" -n $ranks ./hello 7
done

# under LABEL LAUNCHER...
under() {
  has "$1" "$2" || return 0
  expect "$1: closed streams" 0 "^$" env CLOSED=before "${@:2}" -n 3 ./closed_streams
  local closed='^(closed a session of 2.?){2}$'
  expect "$1: a global's destructor" 0 "$closed" "${@:2}" -n 2 ./global
  expect "$1: a global's destructor, and a plugin" 0 "$closed" "${@:2}" -n 2 ./global ./plugin.so
}
under "shared memory" "$mpiexec"
under TCP "$mpiexec" -x VOLLEY_TRANSPORT=tcp
under UCX "$mpiexec" -x VOLLEY_TRANSPORT=ucx
under PMIx orterun --oversubscribe
