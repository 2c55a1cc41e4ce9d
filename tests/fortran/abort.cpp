// Leaves output in C's and C++'s buffers, a stream that another thread keeps locked, and an exit handler.
#include <cstdio>
#include <cstdlib>
#include <future>
#include <iostream>
#include <thread>
#include <unistd.h>

extern "C" void buffer_in_c() {
  std::atexit([] { std::puts("an exit handler ran"); });
  std::ios::sync_with_stdio(false);
  std::cout << "cout\n";
  static FILE *file = std::fopen("stdio.txt", "w");
  std::fputs("stdio\n", file);
  static std::promise<void> locked;
  std::thread([] {
    flockfile(file);
    locked.set_value();
    sleep(60);
  }).detach();
  locked.get_future().wait();
}
