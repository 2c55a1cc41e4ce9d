// Sends and reduces serialized strings.
#include <boost/mpi.hpp>
#include <boost/serialization/string.hpp>
#include <iostream>

namespace mpi = boost::mpi;

int main() {
  mpi::environment environment;
  mpi::communicator world;
  std::string mine = std::to_string(world.rank() + 1), neighbours;
  mpi::request sent = world.isend((world.rank() + 1) % world.size(), 7, mine);
  mpi::status status = world.recv(mpi::any_source, 7, neighbours);
  sent.wait();
  std::string all = mpi::all_reduce(world, neighbours, std::plus<std::string>());
  if (world.rank() == 0) std::cout << all << ' ' << status.source() << ' ' << status.tag() << '\n';
}
