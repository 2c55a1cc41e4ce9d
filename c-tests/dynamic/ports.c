/* ranks: 2 4 */
/* Parts of one job meet through ports, a published name, and a socket. */
#include <arpa/inet.h>

#include "dynamic.h"

/* The lower half serves the upper one twice on one port. The roots are the last ranks. */
static void halves(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  int is_server = rank < size / 2;
  MPI_Comm half, inter;
  MPI_Comm_split(WORLD, is_server, 0, &half);
  int root = size_of(half) - 1, is_root = rank_in(half) == root;
  if (is_server && is_root) MPI_Open_port(NONE, port), MPI_Publish_name("halves", NONE, port);
  MPI_Barrier(WORLD);
  if (!is_server && is_root) MPI_Lookup_name("halves", NONE, port);
  for (int round = 0; round < 2; round++) {
    if (is_server == round) usleep(20000); /* Either side may come first. */
    (is_server ? MPI_Comm_accept : MPI_Comm_connect)(port, NONE, root, half, &inter);
    CHECK(rank_in(inter) == rank_in(half) && remote_size(inter) == size - size_of(half));
    greet(inter);
    part(&inter);
  }
  if (is_server && is_root) MPI_Unpublish_name("halves", NONE, port), MPI_Close_port(port);
  MPI_Comm_free(&half);
}

/* Clients wait together at one port, and are served in any order. */
static void queue(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  int seen = 0, client;
  MPI_Comm inter;
  if (rank == 0) MPI_Open_port(NONE, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
  for (int i = 0; i < (rank ? 1 : size - 1); i++) {
    (rank ? MPI_Comm_connect : MPI_Comm_accept)(port, NONE, 0, MPI_COMM_SELF, &inter);
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &client, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    seen |= 1 << client;
    part(&inter);
  }
  CHECK_EQ(seen, rank ? 1 : (1 << size) - 2);
  if (rank == 0) MPI_Close_port(port);
}

/* Ranks 0 and 1 join, if they can reach each other over loopback. The socket is then as it was. */
static void join(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr *generic = (struct sockaddr *)&address;
  char networks[2][64] = {"", ""}, byte;
  CHECK(readlink("/proc/self/ns/net", networks[0], 63) > 0);
  MPI_Sendrecv(networks[0], 64, MPI_CHAR, !rank, 0, networks[1], 64, MPI_CHAR, !rank, 0, WORLD, MPI_STATUS_IGNORE);
  if (strcmp(networks[0], networks[1])) return;
  int fd = socket(AF_INET, SOCK_STREAM, 0), listener = fd;
  if (rank == 0) {
    CHECK(!bind(fd, generic, sizeof address) && !listen(fd, 1) && !getsockname(fd, generic, &(socklen_t){sizeof address}));
    MPI_Ssend(&address, sizeof address, MPI_BYTE, 1, 0, WORLD);
    CHECK((fd = accept(listener, NULL, NULL)) >= 0);
    close(listener);
  } else {
    MPI_Recv(&address, sizeof address, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(connect(fd, generic, sizeof address), 0);
  }
  MPI_Comm inter;
  MPI_Comm_join(fd, &inter);
  CHECK(size_of(inter) == 1 && remote_size(inter) == 1);
  greet(inter);
  CHECK(write(fd, "x", 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'x');
  close(fd);
  part(&inter);
}

int main(int argc, char **argv) {
  (void)argc;
  start_as(argv[0], MPI_THREAD_SINGLE);
  halves();
  queue();
  if (rank < 2) join();
  return finish();
}
