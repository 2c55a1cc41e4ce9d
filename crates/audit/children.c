/* Preloaded beside Volley's library, this keeps the preload from reaching the programs that a rank starts, which may
 * need another ABI. `volley run` gives the values that they should see, with a prefix to each name. */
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
