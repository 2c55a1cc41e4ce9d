/* A scene is a small program that makes one mistake if `wrong` is set, and otherwise is its correct twin.
 *
 *     SCENE(name, ranks, error or warning, "kind", "a pattern of the report") { ... }
 *
 * The report must name exactly the lines of the scene that end in the comment HERE. tests/verify.py runs each.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

static int rank, size, wrong;
/* A file may define its own before it includes this one. */
#ifndef THREAD_LEVEL
#define THREAD_LEVEL(scene) MPI_THREAD_SINGLE
#endif

static struct scene {
  const char *name;
  void (*play)(void);
} scenes[100];
static int count_of_scenes;

#define SCENE(name, ...)                                                                                         \
  static void name(void);                                                                                        \
  __attribute__((constructor)) static void add_##name(void) { scenes[count_of_scenes++] = (struct scene){#name, name}; } \
  static void name(void)

int main(int argc, char **argv) {
  wrong = argc > 2;
  MPI_Init_thread(NULL, NULL, THREAD_LEVEL(argv[1]), &(int){0});
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  for (int i = 0; i < count_of_scenes; i++)
    if (!strcmp(scenes[i].name, argv[1])) scenes[i].play();
  return MPI_Finalize();
}
