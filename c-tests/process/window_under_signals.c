/* ranks: 2; env: KERNEL=old; env: KERNEL=new; only: volley */
/* A large window is made while a timer fires, as a profiler's does, and its memory is there before it is touched. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "check.h"

enum { BYTES = 32 << 20, POPULATE_WRITE = 23 };

/* Kernels before 5.14 do not know MADV_POPULATE_WRITE. */
static void imitate_old_kernel(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, POPULATE_WRITE, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* The memory that the node's shared segment takes. */
static long long committed(void) {
  for (int fd = 3; fd < 256; fd++) {
    char link[32], target[32] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "memfd:volley") && fstat(fd, &status) == 0)
      return status.st_blocks * 512LL;
  }
  return 0;
}

static void tick(int signal) { (void)signal; }

int main(void) {
  char *memory;
  MPI_Win win;
  struct timeval period = {.tv_usec = 2000};
  if (!strcmp(getenv("KERNEL"), "old")) imitate_old_kernel();
  MPI_Init(NULL, NULL);
  signal(SIGALRM, tick), setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
  MPI_Win_allocate(BYTES + 1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  CHECK(committed() > BYTES);
  CHECK(memory[0] == 0 && memory[BYTES] == 0);
  MPI_Win_free(&win);
  return MPI_Finalize();
}
