// Keeps closing descriptors that it did not open and gets their numbers for a file of its own, while it and
// its three children record flat out. Each ends 500,000 ranges, and exits with 70 if its file is touched.
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr int children = 3;

void work() {
  for (int round = 0; round < 50'000; ++round) {
    for (int range = 0; range < 10; ++range) {
      nvtxRangePushA("work");
      nvtxRangePop();
    }
    close_range(3, ~0U, 0);
    open("own file", O_RDWR | O_CREAT, 0644);
    open("own file", O_RDWR | O_CREAT, 0644);
  }
  struct stat facts{};
  if (stat("own file", &facts) != 0 || facts.st_size != 0) {
    _exit(70);
  }
}

}  // namespace

int main() {
  nvtxMarkA("started");
  for (int child = 0; child < children; ++child) {
    if (fork() == 0) {
      work();
      return 0;
    }
  }
  work();
  int failures = 0;
  for (int status = 0; wait(&status) > 0;) {
    failures += static_cast<int>(status != 0);
  }
  return failures;
}
