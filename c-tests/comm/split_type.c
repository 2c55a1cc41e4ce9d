/* ranks: 1 4 */
/* Splitting by shared memory, by a hardware resource and by process set. */
#define _GNU_SOURCE
#include <sched.h>
#include "members.h"

static MPI_Comm split(int type, const char *key, const char *value) {
  MPI_Info info;
  MPI_Comm part;
  MPI_Info_create(&info), MPI_Info_set(info, key, value);
  MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
  MPI_Info_free(&info);
  return part;
}

static void expect_like(MPI_Comm part, MPI_Comm model) {
  CHECK(part != MPI_COMM_NULL && compare(part, model) == MPI_CONGRUENT);
  MPI_Comm_free(&part);
}

/* Binds this process to the first or the last of its CPUs, and gives that one. */
static int bind(int last) {
  cpu_set_t set;
  int cpu = -1;
  sched_getaffinity(0, sizeof set, &set);
  for (int i = 0; i < CPU_SETSIZE; i++)
    if (CPU_ISSET(i, &set) && (last || cpu < 0)) cpu = i;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
  return cpu;
}

int main(void) {
  MPI_Comm node, cpu, part, whole = MPI_COMM_WORLD;
  MPI_Info info;
  char value[MPI_MAX_INFO_VAL];
  int flag, length = sizeof value;
  MPI_Init(NULL, NULL);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  expect_like(split(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "mpi_shared_memory"), node);
  expect_like(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD"), MPI_COMM_WORLD);
  expect_like(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), MPI_COMM_SELF);
  CHECK(split(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "teapot") == MPI_COMM_NULL);
  CHECK(split(MPI_UNDEFINED, "mpi_hw_resource_type", "mpi_shared_memory") == MPI_COMM_NULL);

  MPI_Comm_split(node, bind(rank_in(node) % 2), 0, &cpu);
  MPI_Get_hw_resource_info(&info);
  MPI_Info_get_string(info, "hwloc://PU", &length, value, &flag);
  CHECK(flag && !strcmp(value, "true"));
  expect_like(split(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "hwloc://PU"), cpu);

  /* Unguided splits shrink at each step, down to the processes of one CPU. */
  for (;; whole = part) {
    MPI_Comm_split_type(whole, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &part);
    if (part == MPI_COMM_NULL) break;
    length = sizeof value, MPI_Info_get_string(info, "mpi_hw_resource_type", &length, value, &flag);
    CHECK(flag && size_of(part) < size_of(whole));
    if (whole != MPI_COMM_WORLD) MPI_Comm_free(&whole);
  }
  expect_like(cpu, whole);
  if (whole != MPI_COMM_WORLD) MPI_Comm_free(&whole);
  MPI_Info_free(&info), MPI_Comm_free(&node);
  return MPI_Finalize();
}
