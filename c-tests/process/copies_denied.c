/* ranks: 4; only: volley; env: VOLLEY_SINGLE_COPY=always; env: VOLLEY_SINGLE_COPY=auto */
/* One rank after another loses the right to process_vm_readv and process_vm_writev, the first before MPI_Init. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../p2p/common.h"

enum { LARGE = 1 << 20 };

static void deny(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(void) {
  static unsigned char in[LARGE], exposed[LARGE];
  const char *launched_as = getenv("PMI_RANK");
  MPI_Win win;
  if (launched_as && atoi(launched_as) == 0) deny();
  start(MPI_THREAD_SINGLE);
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  MPI_Win_create(exposed, LARGE, 1, MPI_INFO_NULL, WORLD, &win);
  for (int round = 0; round < size; round++) {
    unsigned char *out = patterned(LARGE, rank + round);
    if (round == rank) deny();
    /* The first to be refused is a put in some ranks, and a receive in others. */
    for (int step = 0; step < 2; step++) {
      MPI_Win_fence(0, win);
      if (step == rank % 2) MPI_Put(out, LARGE, MPI_BYTE, next, 0, LARGE, MPI_BYTE, win);
      MPI_Win_fence(0, win);
      MPI_Sendrecv(out, LARGE, MPI_BYTE, next, 0, in, LARGE, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
      CHECK(has_pattern(in, LARGE, previous + round));
    }
    CHECK(has_pattern(exposed, LARGE, previous + round));
    free(out);
  }
  MPI_Win_free(&win);
  return MPI_Finalize();
}
