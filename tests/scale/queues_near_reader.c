/* Two ranks in different NUMA nodes. What the first sends, before the second has looked, lies in the second's node. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

enum { PAGE = 4096, MESSAGES = 20, BYTES = 2000 };

/* Checks the NUMA node of each page of the library's shared memory that holds `mark`, and counts them. */
static int pages_with(const char *mark, int numa_node) {
  char line[512], *start, *end;
  int count = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) {
    if (!strstr(line, "memfd:volley") || sscanf(line, "%p-%p", (void **)&start, (void **)&end) != 2) continue;
    for (char *page = start; page < end; page += PAGE) {
      int found;
      if (!memmem(page, PAGE, mark, strlen(mark))) continue;
      CHECK_EQ(syscall(SYS_move_pages, 0, 1, &page, NULL, &found, 0), 0);
      CHECK_EQ(found, numa_node);
      count++;
    }
  }
  fclose(maps);
  return count;
}

int main(void) {
  char message[BYTES] = "on its way to the reader";
  int rank, numa_nodes[2];
  unsigned own;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  syscall(SYS_getcpu, NULL, &own, NULL);
  MPI_Allgather(&own, 1, MPI_INT, numa_nodes, 1, MPI_INT, MPI_COMM_WORLD);
  CHECK(numa_nodes[0] != numa_nodes[1]);
  if (rank == 1) sleep(1);
  for (int i = 0; i < MESSAGES; i++) {
    if (rank == 0) MPI_Send(message, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else MPI_Recv(message, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  CHECK(pages_with(message, numa_nodes[1]) >= MESSAGES * BYTES / PAGE);
  return MPI_Finalize();
}
