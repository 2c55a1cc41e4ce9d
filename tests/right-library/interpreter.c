/* Loads each library that is named, as Python loads a module, and calls its main if it has one. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
  for (int i = 1; i < count; i++) {
    void *module = dlopen(words[i], RTLD_NOW | RTLD_LOCAL);
    if (!module) {
      fprintf(stderr, "%s\n", dlerror());
      return 3;
    }
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(module, "main");
    if (run && run(1, words)) return 1;
  }
  return 0;
}
