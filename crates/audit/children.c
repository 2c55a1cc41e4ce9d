/* Preloaded beside Volley's library, this keeps the preload from reaching the programs that a rank starts, which may
 * need another ABI. `volley run` gives the values that they should see, with a prefix to each name. */
#include <dlfcn.h>
#include <stdlib.h>

#define PREFIX "_VOLLEY_CHILD_"

__attribute__((constructor)) static void prepare_for_children(void) {
  static const char *const sources[] = {PREFIX "LD_PRELOAD", PREFIX "LD_AUDIT", PREFIX "LD_BIND_NOW",
                                        PREFIX "GLIBC_TUNABLES", PREFIX "VALGRIND_OPTS"};
  for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
    const char *value = getenv(sources[i]), *name = sources[i] + sizeof PREFIX - 1;
    if (!value) continue;
    if (*value) {
      setenv(name, value, 1);
    } else {
      unsetenv(name);
    }
    unsetenv(sources[i]);
  }
}

/* A plugin may need Open MPI's Fortran libraries although the program does not. Once Volley's are loaded, the loader
 * gives it those. Unlike a preload, this leaves their names hidden from a plugin that defines some itself, as the
 * sequential MUMPS does. If it fails, MPI_Init still refuses Open MPI's. */
__attribute__((constructor)) static void load_for_plugins(void) {
  const char *library = getenv("_VOLLEY_FOR_PLUGINS");
  if (library) dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  unsetenv("_VOLLEY_FOR_PLUGINS");
}
