/* Programs for Open MPI include this file for its extensions. Those of fault tolerance are declared in mpi.h. */
#ifndef OMPI_MPI_EXT_H
#define OMPI_MPI_EXT_H 1

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1

#ifdef OPEN_MPI
/* Buffers may not lie in the memory of a GPU, so both queries give 0. */
#define OMPI_HAVE_MPI_EXT_CUDA 1
#define OMPI_HAVE_MPI_EXT_ROCM 1
#define MPIX_CUDA_AWARE_SUPPORT 0
#define MPIX_ROCM_AWARE_SUPPORT 0

#ifdef __cplusplus
extern "C" {
#endif
int MPIX_Query_cuda_support(void);
int MPIX_Query_rocm_support(void);
#ifdef __cplusplus
}
#endif
#endif

#endif
