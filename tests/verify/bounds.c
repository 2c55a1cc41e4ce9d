/* Buffers that run past their heap blocks, or outlive them. */
#include <malloc.h>
#include <sys/mman.h>

#include "scene.h"

static int room[1 << 18];

static void receive_at_1(void) {
  if (rank == 1) MPI_Recv(room, 1 << 18, MPI_INT, 0, 0, WORLD, NO_STATUS);
}

SCENE(one_too_many, 2, error, "buffer-overrun", "reads 101 MPI_INT at buf.*400 of those 404 bytes lie in the block of 400") {
  int *data = calloc(100, sizeof *data);
  if (rank == 0) MPI_Send(data, 100 + wrong, MPI_INT, 1, 0, WORLD); /* HERE */
  receive_at_1();
}

SCENE(from_the_middle, 2, error, "buffer-overrun", "400000 of those 400004 bytes lie in the block of 1000000") {
  int *data = realloc(malloc(8), 1000000);
  if (rank == 0) MPI_Send(data + 150000, 100000 + wrong, MPI_INT, 1, 0, WORLD); /* HERE */
  receive_at_1();
}

SCENE(usable_size, 2, error, "buffer-overrun", "block of 4 bytes") {
  int *data = aligned_alloc(4, 4), count = wrong ? 2 : malloc_usable_size(data) / sizeof *data;
  if (rank == 0) MPI_Send(data, count, MPI_INT, 1, 0, WORLD); /* HERE */
  receive_at_1();
}

SCENE(from_alloc_mem, 2, error, "buffer-overrun", "block of 40 bytes") {
  int *data;
  MPI_Alloc_mem(40, MPI_INFO_NULL, &data);
  MPI_Bcast(data + 2, 8 + wrong, MPI_INT, 0, WORLD); /* HERE */
  MPI_Free_mem(data);
}

SCENE(column, 2, error, "buffer-overrun", "40 of those 44 bytes") {
  int *matrix = calloc(100, sizeof *matrix);
  MPI_Datatype column;
  MPI_Type_vector(10 + wrong, 1, 10, MPI_INT, &column);
  MPI_Type_commit(&column);
  if (rank == 0) MPI_Send(matrix + 9, 1, column, 1, 0, WORLD); /* HERE */
  receive_at_1();
  MPI_Type_free(&column);
}

SCENE(several_blocks, 2, error, "buffer-overrun", "block of 12 bytes") {
  int *first = calloc(5, sizeof(int)), *second = calloc(3, sizeof(int));
  MPI_Datatype both;
  MPI_Type_create_hindexed(2, (int[]){5, 3 + wrong}, (MPI_Aint[]){0, (MPI_Aint)second - (MPI_Aint)first}, MPI_INT, &both);
  MPI_Type_commit(&both);
  if (rank == 0) MPI_Send(first, 1, both, 1, 0, WORLD); /* HERE */
  receive_at_1();
  MPI_Type_free(&both);
}

SCENE(extent_between_blocks, 2, error, "buffer-overrun", "block of 36 bytes") {
  int *first = calloc(10, sizeof(int)), *second = calloc(10 - wrong, sizeof(int));
  MPI_Datatype ten, leaping;
  MPI_Type_contiguous(10, MPI_INT, &ten);
  MPI_Type_create_resized(ten, 0, (MPI_Aint)second - (MPI_Aint)first, &leaping);
  MPI_Type_commit(&leaping);
  if (rank == 0) MPI_Send(first, 2, leaping, 1, 0, WORLD); /* HERE */
  receive_at_1();
  MPI_Type_free(&leaping);
  MPI_Type_free(&ten);
}

SCENE(packed_past_the_block, 1, error, "buffer-overrun", "writes 20 MPI_BYTE at outbuf.*16 of those 20 bytes") {
  char *packed = malloc(20);
  MPI_Pack(room, 4 + wrong, MPI_INT, packed, 100, &(int){4}, WORLD); /* HERE */
}

SCENE(reduced_past_the_block, 1, error, "buffer-overrun", "reads 5 MPI_INT at inbuf") {
  MPI_Reduce_local(calloc(4, sizeof(int)), room, 4 + wrong, MPI_INT, MPI_SUM); /* HERE */
}

SCENE(window_past_the_block, 2, warning, "buffer-overrun", "may write 400 MPI_BYTE at base") {
  MPI_Win window;
  MPI_Win_create(calloc(10, sizeof(int)), wrong ? 400 : 40, 4, MPI_INFO_NULL, WORLD, &window); /* HERE */
  MPI_Win_free(&window);
}

SCENE(attached_past_the_block, 1, warning, "buffer-overrun", "1000 of those 1001 bytes") {
  MPI_Buffer_attach(malloc(1000), 1000 + wrong); /* HERE */
  MPI_Buffer_detach(&(void *){NULL}, &(int){0});
}

SCENE(freed_too_early, 2, error, "buffer-freed", "MPI_Irecv .* writes buf.*frees the block of 1048576 bytes") {
  int *data = malloc(sizeof room);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Irecv(data, 1 << 18, MPI_INT, 0, 0, WORLD, &request); /* HERE */
  if (wrong) free(data); /* HERE */
  MPI_Barrier(WORLD);
  if (rank == 0) MPI_Send(room, 1 << 18, MPI_INT, 1, 0, WORLD);
  MPI_Wait(&request, NO_STATUS);
  if (!wrong) free(data);
}

SCENE(grown_too_early, 2, error, "buffer-freed", "MPI_Isend .* reads buf.*frees the block of 40 bytes") {
  int *data = calloc(10, sizeof *data);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Isend(data + 5, 5, MPI_INT, 1, 0, WORLD, &request); /* HERE */
  if (!wrong) MPI_Wait(&request, NO_STATUS);
  data = realloc(data, 4000); /* HERE */
  receive_at_1();
  MPI_Wait(&request, NO_STATUS);
  free(data);
}

SCENE(large_count, 2, warning, "buffer-overrun", "the count is so large.*may write 1000 MPI_INT") {
  int *data = malloc(10 * sizeof *data);
  if (rank == 0) MPI_Send(room, 10, MPI_INT, 1, 0, WORLD);
  else MPI_Recv(data, wrong ? 1000 : 10, MPI_INT, 0, 0, WORLD, NO_STATUS); /* HERE */
}

SCENE(long_message, 2, error, "buffer-overrun", "sends 1000 MPI_INT.*40 of those 4000 bytes") {
  int *data = malloc((wrong ? 10 : 1000) * sizeof *data);
  MPI_Request request;
  if (rank == 0) MPI_Isend(room, 1000, MPI_INT, 1, 0, WORLD, &request); /* HERE */
  else MPI_Irecv(data, 1000, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request); /* HERE */
  MPI_Wait(&request, NO_STATUS);
}

SCENE(into_nowhere, 2, error, "buffer-unmapped", "runs into memory that is not mapped.*65536 of those 65540 bytes are mapped") {
  char *pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (wrong) munmap(pages + (1 << 16), 1 << 16);
  if (rank == 0) MPI_Send(room, 16385, MPI_INT, 1, 0, WORLD); /* HERE */
  else MPI_Recv(pages, 16385, MPI_INT, 0, 0, WORLD, NO_STATUS); /* HERE */
}
