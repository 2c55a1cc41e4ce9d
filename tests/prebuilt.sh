# Benchmarks that others built for MPICH's ABI run on Volley under Hydra, by LD_PRELOAD alone.
source "$(dirname "$0")/common.bash"
has "prebuilt programs" mpiexec.hydra || exit 0

# preloaded LIBRARY RANKS PROGRAM...: fails unless the program's MPI_Init is Volley's.
preloaded() {
  rm -f loader.*
  timeout -k 5 120 mpiexec.hydra -launcher fork -iface lo -n "$2" \
    env LD_PRELOAD="$build/lib/$1" LD_DEBUG=bindings LD_DEBUG_OUTPUT=loader "${@:3}"
  grep -qE "to $build/lib/$1 .* symbol .MPI_Init(_thread)?'" loader.*
}

imb=$peers/impi/bin/IMB-MPI1
has IMB-MPI1 "$imb" && expect IMB-MPI1 0 \
  "Benchmarking PingPong.*Benchmarking PingPing.*Benchmarking Sendrecv.*Benchmarking Exchange.* 4194304 .*entering MPI_Finalize" \
  preloaded libmpi.so.12 2 "$imb" PingPong PingPing Sendrecv Exchange -iter 50
for ranks in 2 3 5; do
  for suite in MPI1 NBC; do
    has "IMB-$suite" "${imb%MPI1}$suite" || continue
    expect "all of IMB-$suite on $ranks ranks" 0 "Benchmarking (Ibarrier|Barrier).*entering MPI_Finalize" \
      preloaded libmpi.so.12 $ranks "${imb%MPI1}$suite" -npmin $ranks -iter 2 -iter_policy off -msglog 0:17
  done
done
has NetPIPE NPmpich2 && expect "NetPIPE's integrity check" 0 "786433 bytes[^:]*Integrity check passed$" \
  preloaded libmpich.so.12 2 NPmpich2 -i -n 10 -u 1048576
expect "a program that never calls MPI" 0 "^Threads:.1$" env LD_PRELOAD="$build/lib/libmpi.so.12" grep Threads /proc/self/status
