/* Goes in front of libpmix, and ends a process that collects all values in a fence or asks about half of the job's ranks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef int Get(void *, const char *, void *, size_t, void *);
typedef int Fence(void *, size_t, void *, size_t, void *, void *);

static void refuse(const char *what) {
  fprintf(stderr, "%s\n", what);
  _Exit(1);
}

int PMIx_Get(void *process, const char *key, void *directives, size_t count, void *value) {
  static atomic_int gets;
  if (++gets > RANKS / 2) refuse("too many calls of PMIx_Get");
  return ((Get *)dlsym(RTLD_NEXT, "PMIx_Get"))(process, key, directives, count, value);
}

int PMIx_Fence_nb(void *processes, size_t process_count, void *directives, size_t count, void *ended, void *argument) {
  if (count > 0) refuse("a fence collects");
  return ((Fence *)dlsym(RTLD_NEXT, "PMIx_Fence_nb"))(processes, process_count, directives, count, ended, argument);
}
