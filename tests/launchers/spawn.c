/* Does as its first argument says.
 *   spawn COUNT [KEY=VALUE...] PROGRAM [ARGUMENT...] [+ COUNT ...]   spawns, and prints what the children answer
 *   show ARGUMENT...   answers with what it has got from its launcher
 *   universe           answers with MPI_UNIVERSE_SIZE
 *   nest ...           spawns as above, and then answers
 *   exit STATUS        prints a line a moment after MPI_Finalize, and exits with that status
 *   linger             stays for a minute after MPI_Finalize
 *   die kill|exit      the last rank dies, and the others count themselves
 *   abort              rank 0 aborts while the others sleep */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PROGRAMS = 4, LONGEST = 1000 };

/* The peers declare these in different headers. */
int MPIX_Comm_agree(MPI_Comm, int *), MPIX_Comm_shrink(MPI_Comm, MPI_Comm *);

static int rank, size;

static int attribute(int key) {
  int *value, found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

static void spawn(char **words) {
  char *commands[MOST_PROGRAMS], **arguments[MOST_PROGRAMS], line[MPI_MAX_ERROR_STRING + LONGEST];
  int counts[MOST_PROGRAMS], programs = 0, children, len;
  MPI_Info infos[MOST_PROGRAMS];
  for (; *words; programs++) {
    counts[programs] = atoi(*words++);
    MPI_Info_create(&infos[programs]);
    for (char *equals; (equals = strchr(*words, '=')); words++) {
      *equals = 0;
      MPI_Info_set(infos[programs], *words, equals + 1);
    }
    commands[programs] = *words++;
    arguments[programs] = words;
    while (*words && strcmp(*words, "+")) words++;
    if (*words) *words++ = NULL;
  }
  MPI_Comm job;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int code = MPI_Comm_spawn_multiple(programs, commands, arguments, counts, infos, 0, MPI_COMM_WORLD, &job,
                                     MPI_ERRCODES_IGNORE);
  while (programs--) MPI_Info_free(&infos[programs]);
  if (code != MPI_SUCCESS) {
    MPI_Error_string(code, line, &len);
    MPI_Error_class(code, &code);
    if (rank == 0) printf("%s error: %s\n", code == MPI_ERR_SPAWN ? "spawn" : "other", line);
    return;
  }
  if (waitpid(-1, NULL, WNOHANG) != -1) puts("the program has a child that it knows nothing of");
  MPI_Comm_remote_size(job, &children);
  for (int child = 0; rank == 0 && child < children; child++) {
    MPI_Recv(line, sizeof line, MPI_CHAR, child, 0, job, MPI_STATUS_IGNORE);
    if (*line) puts(line);
  }
  fflush(stdout);
  MPI_Comm_disconnect(&job);
}

static void describe(char *line, char **arguments) {
  char folder[200] = "", host[100] = "";
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  if (!getcwd(folder, sizeof folder) || gethostname(host, sizeof host)) abort();
  int len = sprintf(line, "%d/%d program %d on %s in %s A=%.9s%s", rank, size, attribute(MPI_APPNUM), host, folder,
                    getenv("A") ? getenv("A") : "", handler == MPI_ERRORS_RETURN ? " returning" : "");
  for (; *arguments; arguments++) len += sprintf(line + len, " <%.9s:%zu>", *arguments, strlen(*arguments));
  MPI_Errhandler_free(&handler);
}

static void die(const char *how) {
  MPI_Comm survivors;
  int count, flag = 1;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1) {
    if (!strcmp(how, "kill")) raise(SIGKILL);
    _exit(1);
  }
  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
  MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
  MPI_Comm_size(survivors, &count);
  MPI_Comm_free(&survivors);
  MPI_Finalize();
  if (rank == 0) printf("%d of %d have survived\n", count, size);
  exit(0);
}

int main(int count, char **words) {
  char line[LONGEST] = "";
  const char *task = count > 1 ? words[1] : "";
  MPI_Comm parent;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_get_parent(&parent);
  if (!strcmp(task, "spawn") || !strcmp(task, "nest")) spawn(words + 2);
  if (!strcmp(task, "show")) describe(line, words + 2);
  if (!strcmp(task, "universe")) sprintf(line, "a universe of %d", attribute(MPI_UNIVERSE_SIZE));
  if (parent != MPI_COMM_NULL) {
    MPI_Send(line, strlen(line) + 1, MPI_CHAR, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
  }
  if (!strcmp(task, "die")) die(words[2]);
  if (!strcmp(task, "abort")) rank == 0 ? (void)MPI_Abort(MPI_COMM_WORLD, 7) : (void)sleep(600);
  MPI_Finalize();
  if (!strcmp(task, "linger")) {
    printf("process %d lingers\n", getpid());
    fflush(stdout);
    sleep(60);
  }
  if (strcmp(task, "exit")) return 0;
  usleep(300000);
  puts("last words");
  return atoi(words[2]);
}
