// A global object owns a session, which main opens and the destructor uses and closes. With an argument, the program
// also loads that plugin, which changes the order of the libraries' destructors.
#include <dlfcn.h>

#include "session/sessions.h"

static struct Runtime {
  MPI_Session session;
  ~Runtime() {
    int size = take_roll(session);
    MPI_Session_finalize(&session);
    printf("closed a session of %d\n", size);
  }
} runtime;

int main(int argc, char **argv) {
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &runtime.session);
  return argc > 1 && !dlopen(argv[1], RTLD_NOW);
}
