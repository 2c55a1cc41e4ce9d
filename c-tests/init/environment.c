/* ranks: 1 3 */
#include "check.h"
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

static void expect_stage(int initialized, int finalized) {
  int flag;
  MPI_Initialized(&flag);
  CHECK_EQ(flag, initialized);
  MPI_Finalized(&flag);
  CHECK_EQ(flag, finalized);
}

static void *is_main(void *flag) {
  MPI_Is_thread_main(flag);
  return NULL;
}

static void threads(int provided) {
  int level, flag;
  pthread_t other;
  CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
  MPI_Query_thread(&level);
  CHECK_EQ(level, provided);
  is_main(&flag);
  CHECK(flag);
  pthread_create(&other, NULL, is_main, &flag);
  pthread_join(other, NULL);
  CHECK(!flag);
}

static void memory(void) {
  char *block;
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "4096");
  MPI_Alloc_mem(100000, info, &block);
  CHECK_EQ((uintptr_t)block % 4096, 0);
  memset(block, 1, 100000);
  MPI_Free_mem(block);
  MPI_Info_free(&info);
}

static void conversions(void) {
  MPI_Status status, back;
  MPI_Fint integers[sizeof status / sizeof(MPI_Fint)];
  int count, cancelled;
  CHECK(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_SELF)) == MPI_COMM_SELF);
  CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE_INT)) == MPI_DOUBLE_INT);
  CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
  CHECK(MPI_Request_f2c(MPI_Request_c2f(MPI_REQUEST_NULL)) == MPI_REQUEST_NULL);
  status.MPI_SOURCE = 3, status.MPI_TAG = 4, status.MPI_ERROR = 5;
  MPI_Status_set_elements(&status, MPI_INT, 6);
  MPI_Status_set_cancelled(&status, 1);
  MPI_Status_c2f(&status, integers);
  MPI_Status_f2c(integers, &back);
  MPI_Get_count(&back, MPI_INT, &count);
  MPI_Test_cancelled(&back, &cancelled);
  CHECK(back.MPI_SOURCE == 3 && back.MPI_TAG == 4 && back.MPI_ERROR == 5 && count == 6 && cancelled);
}

int main(int argc, char **argv) {
  char name[MPI_MAX_PROCESSOR_NAME], host[256];
  int provided, len, version, subversion;
  expect_stage(0, 0);
  MPI_Get_version(&version, &subversion);
  CHECK(version >= 3);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  expect_stage(1, 0);
  threads(provided);
  memory();
  conversions();

  MPI_Get_processor_name(name, &len);
  gethostname(host, sizeof host);
  CHECK(strcmp(name, host) == 0 && len == (int)strlen(host));
  double start = MPI_Wtime();
  usleep(2000);
  CHECK(MPI_Wtime() - start >= 0.002 && MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);

  MPI_Finalize();
  expect_stage(1, 1);
  return 0;
}
