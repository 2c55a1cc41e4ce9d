/* ranks: 2; env: VOLLEY_TRANSPORT=ucx; env: VOLLEY_TRANSPORT=tcp; env: VOLLEY_TRANSPORT=auto; only: volley */
/* Loading UCX leaves the handlers of signals as they were, and no thread of the library takes a signal. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

static void ignore(int signal) { (void)signal; }

static void (*handler_of(int signal))(int) {
  struct sigaction action = {0};
  sigaction(signal, NULL, &action);
  return action.sa_handler;
}

static void check_handlers(void (*before[NSIG])(int)) {
  stack_t stack;
  for (int signal = 1; signal < NSIG; signal++) CHECK(handler_of(signal) == before[signal]);
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
}

int main(void) {
  void (*before[NSIG])(int);
  signal(SIGSEGV, ignore);
  for (int signal = 1; signal < NSIG; signal++) before[signal] = handler_of(signal);
  MPI_Init(NULL, NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  check_handlers(before);

  /* Any other thread that took it would end the process. */
  sigset_t set;
  int taken;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGUSR1);
  CHECK(sigwait(&set, &taken) == 0 && taken == SIGUSR1);

  MPI_Finalize();
  check_handlers(before);
  return 0;
}
