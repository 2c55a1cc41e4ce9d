/* Follows its arguments in order: publish=NAME, lookup=NAME, run=COMMAND, finalize, fork and die. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
  char port[MPI_MAX_PORT_NAME];
  int finalized;
  MPI_Init(NULL, NULL);
  for (int i = 1; i < argc; i++) {
    char *verb = strtok(argv[i], "="), *object = strtok(NULL, "");
    if (!strcmp(verb, "publish")) MPI_Publish_name(object, MPI_INFO_NULL, "the port");
    if (!strcmp(verb, "lookup")) MPI_Lookup_name(object, MPI_INFO_NULL, port), puts(port), fflush(stdout);
    if (!strcmp(verb, "run")) CHECK_EQ(system(object), 0);
    if (!strcmp(verb, "finalize")) MPI_Finalize();
    if (!strcmp(verb, "fork") && !fork()) close(1), close(2), sleep(2), _exit(0);
    if (!strcmp(verb, "die")) raise(SIGKILL);
  }
  MPI_Finalized(&finalized);
  return finalized ? 0 : MPI_Finalize();
}
