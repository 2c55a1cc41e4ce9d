/* Loads plugins as Python does, with no MPI library of its own. `host FIRST OTHER...` loads the first plugin and starts
 * MPI through it. It then loads each of the others, runs its checks, and unloads every second one. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef LIBRARY
#define LIBRARY "libmpi.so.12"
#endif

static void *found(void *address) {
  if (!address) fprintf(stderr, "%s\n", dlerror()), exit(2);
  return address;
}

int main(int argc, char **argv) {
  void *first = found(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
  ((int (*)(int *, char ***))found(dlsym(first, "MPI_Init")))(NULL, NULL);
  for (int at = 2; at < argc; at++) {
    void *plugin = found(dlopen(argv[at], RTLD_NOW | RTLD_LOCAL));
    fprintf(stderr, "%s\n", argv[at]);
    ((void (*)(void))found(dlsym(plugin, "sentinels")))();
    if (at % 2) dlclose(plugin);
    /* As mpi4py does. Later plugins then bind to other definitions than earlier ones. */
    if (at == argc / 2) found(dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD));
  }
  return ((int (*)(void))found(dlsym(first, "MPI_Finalize")))();
}
