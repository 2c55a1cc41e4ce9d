/* A linker script, installed in lib/ompi under the name of each of Open MPI's libraries. The object tells Volley where
   the output's own sentinels are. It also keeps the Fortran library among the needs of a C program, so that a library
   such as PETSc, which loads one of that name, does not get Open MPI's. */
INPUT(../volleyfort-ompi-startup.o ../libmpi_mpifh.so.40 ../libmpi.so.40)
