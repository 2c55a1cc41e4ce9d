# PETSc: a program in C that solves with MUMPS, and one in Fortran that uses PETSc's modules beside MPI's.
read -ra flags < <(pkg-config --cflags --libs PETSc)
"$MPICC" "$(dirname "$0")/petsc.c" "${flags[@]}" -o solve
"$MPIFORT" "$(dirname "$0")/petsc.F90" "${flags[@]}" -o norm
"$@" ./solve -ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps
"$@" ./norm
