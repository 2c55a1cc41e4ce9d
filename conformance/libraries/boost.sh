# Boost.MPI, whose library has MPI's types in the names of its functions.
"$MPICXX" "$(dirname "$0")/boost.cpp" -lboost_mpi -lboost_serialization -o strings
"$@" ./strings
