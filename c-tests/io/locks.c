/* ranks: 1 3; only: volley */
/* No access waits for a lock that the program holds, or releases it. Opening waits for a lease to be given up. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "file.h"

enum kind { POSIX, POSIX_RANGE, OPEN_FILE, OPEN_FILE_RANGE, FLOCK, KINDS };
enum { COUNT = 3000 };

static int try_lock(int descriptor, enum kind kind) {
  struct flock lock = {.l_type = F_WRLCK, .l_len = kind == POSIX_RANGE || kind == OPEN_FILE_RANGE ? 1 << 20 : 0};
  if (kind == FLOCK) return flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  return fcntl(descriptor, kind < OPEN_FILE ? F_SETLK : F_OFD_SETLK, &lock) == 0;
}

static void every_access(MPI_File file) {
  static int data[COUNT], back[COUNT];
  MPI_Request request;
  for (int i = 0; i < COUNT; i++) data[i] = i * size + rank;
  MPI_File_preallocate(file, 100);
  MPI_File_write_at(file, 4 * rank, data, 1, MPI_INT, MPI_STATUS_IGNORE);
  view(file, 4 * rank, MPI_INT, periodic(1, size + 1, MPI_INT));
  MPI_File_write(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_iwrite_all(file, data, COUNT, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  for (int part = 0; part < 3; part++) {
    memset(back, -1, sizeof back);
    (part ? MPI_File_read_at_all : MPI_File_read_at)(file, part * COUNT, back, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(!memcmp(back, data, sizeof data));
  }
}

static void under_lock(enum kind kind, MPI_Info info, int atomic) {
  MPI_File file = temporary(info);
  int holder = open("data", O_RDWR), rival = open("data", O_RDWR);
  CHECK(rank || try_lock(holder, kind));
  MPI_File_set_atomicity(file, atomic);
  every_access(file);
  CHECK(!try_lock(rival, kind == FLOCK ? FLOCK : OPEN_FILE));
  MPI_Barrier(MPI_COMM_WORLD);
  discard(file);
  close(holder), close(rival);
}

static int leased;

static void give_up_lease(int signal) {
  (void)signal;
  fcntl(leased, F_SETLEASE, F_UNLCK);
}

static void under_lease(void) {
  MPI_File file;
  if (rank == 0) {
    signal(SIGIO, give_up_lease);
    leased = open("leased", O_CREAT | O_RDONLY, 0600);
    if (fcntl(leased, F_SETLEASE, F_RDLCK)) puts("this file system has no leases");
  }
  int mode = MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "leased", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
  discard(file);
}

int main(void) {
  start();
  MPI_Info sieving = info_of("romio_ds_write", "enable");
  for (enum kind kind = 0; kind < KINDS; kind++) {
    under_lock(kind, MPI_INFO_NULL, 0);
    under_lock(kind, MPI_INFO_NULL, 1);
    under_lock(kind, sieving, 0);
  }
  MPI_Info_free(&sieving);
  under_lease();
  return MPI_Finalize();
}
