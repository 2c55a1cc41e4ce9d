# VOLLEY_TRACE shows every call with its true caller, in each ABI and each Fortran binding.
source "$(dirname "$0")/common.bash"
sources=$root/tests/trace
launch() { "$build/bin/mpiexec" -timeout 60 -n 2 ./program; }

# traced COMPILER ARGUMENT...: builds the program, runs it, and leaves rank 1's lines in the file `trace`.
traced() {
  "$@" -g -rdynamic -o program
  VOLLEY_TRACE=on launch 2> all || { cat all; return 1; }
  sed -n 's/^volley: rank 1: //p' all > trace
}

# has_calls "COUNT FUNCTION CALLER"...: the trace has exactly these successful calls.
has_calls() {
  sed -En 's/^ *(\w+) from \S+ \((\w+)\) returned 0$/\1 \2/p' trace | sort | uniq -c | sed 's/^ *//' | sort > found
  printf '%s\n' "$@" | sort | diff - found
}

# finds_line FUNCTION SOURCE: addr2line turns the call's address into the line that is marked in the source.
finds_line() {
  local address line
  address=$(sed -En "s/^$1 from \.\/program\+(0x\w+) .*/\1/p" trace | sort -u)
  line=$(grep -n "marked $1" "$2" | cut -d: -f1)
  addr2line -e program "$address" | grep -E "${2##*/}:$line( |$)"
}

# in_c LABEL COMPILER ARGUMENT...
in_c() {
  expect "$1: a traced job runs" 0 "" traced "${@:2}"
  expect "$1: every call has its caller" 0 "" has_calls \
    "100 MPI_"{Isend,Recv,Wait,Sendrecv,Allreduce}" exchange" "100 MPI_"{Put,Win_flush}" put" \
    "1 MPI_"{Init,Comm_rank,Win_allocate,Win_lock_all,Win_unlock_all,Win_free,Finalize}" main" \
    "1 MPI_Comm_"{create,set}"_errhandler fail" "1 MPI_Error_class handler"
  expect "$1: an error, after the call of its handler" 0 \
    "^  MPI_Error_class from .*MPI_Send from [^ ]+ \(fail\) returned [1-9][0-9]*: .*count is -3.*MPI_ERR_COUNT" \
    grep -A1 MPI_Error_class trace
  expect "$1: the source line" 0 "" finds_line MPI_Recv "$sources/calls.c"
  expect "$1: no trace by default" 0 '^$' launch
}

program=(-Wall -Wextra -Werror "$sources/calls.c")
in_c "MPICH's ABI" "$build/bin/mpicc" "${program[@]}"
in_c "at a fixed address" "$build/bin/mpicc" -no-pie -fno-pie "${program[@]}"
if has "the standard ABI" "$build/lib/libmpi_abi.so.1"; then
  in_c "the standard ABI" "$build/bin/mpicc_abi" "${program[@]}"
fi
if has "Open MPI's ABI" "$build/lib/libmpi.so.40" "$peers/openmpi/include/mpi.h"; then
  in_c "Open MPI's ABI" cc -I"$peers/openmpi/include" "${program[@]}" "$build/lib/libmpi.so.40" -Wl,-rpath,"$build/lib"
fi

if has "Volley's Fortran" "$build/bin/mpifort" gfortran; then
  expect "Fortran: a traced job runs" 0 "" traced "$build/bin/mpifort" "$sources/calls.f90"
  expect "Fortran: every call has its caller" 0 "" has_calls \
    "1 MPI_Comm_get_attr with_header_" "1 MPI_File_"{open,close}" with_module_" "1 MPI_Allreduce with_f08_"
  expect "Fortran: the main program's calls" 0 "^MPI_Init from ./program\+.*MPI_Finalize from ./program\+" cat trace
  expect "Fortran: the source line" 0 "" finds_line MPI_Allreduce "$sources/calls.f90"
  expect "Fortran: no trace by default" 0 '^$' launch
fi
