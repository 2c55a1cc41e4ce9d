/* Linked into every program and shared library that links the Fortran library, to tell Volley where its sentinels are.
 *
 * Fortran's sentinels are variables in common blocks, and every object file defines the blocks that it uses. The loader
 * merges those definitions only if they are exported into one scope, which is not so for plugins, for -Bsymbolic, for
 * hidden symbols or for -fno-underscoring. The references here bind just as those of the code beside them do. */

#ifdef OPEN_MPI_ABI
#define COUNT 10
#define BLOCKS(X, suffix) \
  X(mpi_fortran_bottom##suffix) X(mpi_fortran_in_place##suffix) X(mpi_fortran_buffer_automatic##suffix) \
  X(mpi_fortran_status_ignore##suffix) X(mpi_fortran_statuses_ignore##suffix) X(mpi_fortran_errcodes_ignore##suffix) \
  X(mpi_fortran_argv_null##suffix) X(mpi_fortran_argvs_null##suffix) X(mpi_fortran_unweighted##suffix) \
  X(mpi_fortran_weights_empty##suffix)
#else
#define COUNT 8
#define BLOCKS(X, suffix) \
  X(mpipriv1##suffix) X(mpipriv2##suffix) X(mpiprivc##suffix) X(mpifcmb5##suffix) X(mpifcmb9##suffix) \
  X(mpifcmba##suffix) X(MPIR_F08_MPI_STATUS_IGNORE_OBJ) X(MPIR_F08_MPI_STATUSES_IGNORE_OBJ)
#endif
#define DECLARE(name) extern char name[] __attribute__((weak));
#define ADDRESS(name) name,

BLOCKS(DECLARE, _)
BLOCKS(DECLARE, )

/* In the order of `Block` in the ABI's blocks.rs, with gfortran's underscore and without. */
static void *const blocks[2][COUNT] = {{BLOCKS(ADDRESS, _)}, {BLOCKS(ADDRESS, )}};

int PMPI_Get_library_version(char *version, int *length);
void mpifort_check_library(int (*get_version)(char *, int *));
void mpifort_add_blocks(void *const blocks[2][COUNT]);
void mpifort_remove_blocks(void *const blocks[2][COUNT]);

/* The priority puts this before the object's other constructors, and the next after its other destructors. */
__attribute__((constructor(101))) static void volley_loaded(void) {
  /* Naming a C function here also keeps the C library among the object's own dependencies under --as-needed. It then
   * comes before another MPI library that one of those dependencies needs. */
  mpifort_check_library(PMPI_Get_library_version);
  mpifort_add_blocks(blocks);
}

__attribute__((destructor(101))) static void volley_unloading(void) { mpifort_remove_blocks(blocks); }

#ifdef OPEN_MPI_ABI
/* A library such as PETSc needs Open MPI's Fortran libraries, and would find Open MPI's own. It gets Volley's if the
 * program, even one in C, has loaded them first. The calls above keep one under --as-needed, and this keeps the other. */
void __mpi_types_MOD_ompi_comm_op_eq(void);
__attribute__((used)) static void (*const of_mpi_f08)(void) = __mpi_types_MOD_ompi_comm_op_eq;
#endif
