/* ranks: 4; ft: ulfm; only: volley */
/* A rank dies among accesses to a file. The others get an error, close the file, and can use it again. */
#include <sys/time.h>

#include "recovery.h"

enum { COLLECTIVE, ATOMIC, COUNT = 500 };

static void die(int signal) { (void)signal, raise(SIGKILL); }

/* The ranks' ints interleave, so a collective write goes through aggregators, and atomic ones all conflict. */
static MPI_File open_interleaved(MPI_Comm comm, const char *name, int amode) {
  MPI_File file;
  MPI_Datatype one;
  MPI_Info info;
  int place;
  MPI_Comm_rank(comm, &place);
  MPI_Info_create(&info);
  MPI_Info_set(info, "collective_buffering", "true");
  MPI_Type_create_resized(MPI_INT, 0, size_of(comm) * sizeof(int), &one);
  MPI_Type_commit(&one);
  OK(MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR | amode, info, &file));
  OK(MPI_File_set_view(file, place * sizeof(int), MPI_INT, one, "native", MPI_INFO_NULL));
  MPI_Type_free(&one);
  MPI_Info_free(&info);
  return file;
}

int main(void) {
  int data[COUNT] = {0}, found[COUNT], process = getpid(), error;
  char name[64];
  MPI_Comm comm, survivors;
  start_tolerant();
  MPI_Bcast(&process, 1, MPI_INT, 0, comm = duplicate(WORLD));
  sprintf(name, "recovery-%d.dat", process);

  for (int kind = COLLECTIVE; kind <= ATOMIC; kind++) {
    MPI_File file = open_interleaved(comm, name, 0);
    OK(MPI_File_set_atomicity(file, kind == ATOMIC));
    meet();
    if (rank == 1 + kind) signal(SIGALRM, die), setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    do {
      for (int i = 0; i < 4; i++) (kind == ATOMIC ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    } while (!(error = MPI_File_write_ordered(file, data, 1, MPI_INT, MPI_STATUS_IGNORE)));
    CHECK_EQ(error, FAILED);
    CHECK_EQ(MPI_File_close(&file), FAILED);
    CHECK(file == MPI_FILE_NULL);
    OK(MPIX_Comm_shrink(comm, &survivors));
    MPI_Comm_free(&comm);
    comm = survivors;
  }

  MPI_File file = open_interleaved(comm, name, MPI_MODE_DELETE_ON_CLOSE);
  for (int i = 0; i < COUNT; i++) data[i] = rank * COUNT + i;
  OK(MPI_File_write_at_all(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_at_all(file, 0, found, COUNT, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(memcmp(data, found, sizeof data) == 0);
  OK(MPI_File_close(&file));
  MPI_Comm_free(&comm);
  return finish(2);
}
