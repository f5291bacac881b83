// One thread computes while it holds a lock, for which another waits. Nothing is marked.
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <thread>

namespace {
std::mutex table_lock;
volatile double sum = 0;

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}
}  // namespace

__attribute__((noinline)) void hot_function(double seconds) {
  while (thread_seconds() < seconds) {
    for (int step = 0; step < 20000000; ++step) sum = sum + step;
  }
}

__attribute__((noinline)) void wait_for_table() {
  const std::lock_guard<std::mutex> held(table_lock);
  sum = 0;
}

int main(int count, char** words) {
  table_lock.lock();
  std::thread waiter(wait_for_table);
  hot_function(count > 1 ? std::strtod(words[1], nullptr) : 0.5);
  table_lock.unlock();
  waiter.join();
}
