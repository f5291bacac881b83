// Starts a thread for each argument, which says what it does for ever.
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <mutex>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

namespace {
std::mutex held;
volatile long sink;
volatile bool forever = true;
}  // namespace

namespace ns {
__attribute__((always_inline)) inline void relax(int count) {
  for (int i = 0; i < count; i++) sink = sink + i;  // relax
}

struct Solver {
  APART void step(int count) {
    relax(count);  // step
  }
};

struct Task {
  virtual ~Task() = default;
  virtual void run() = 0;
};

struct Locker : Task {
  APART void run() override {
    const std::lock_guard<std::mutex> guard(held);  // lock
    sink = 1;
  }
};
}  // namespace ns

APART void compute() {
  ns::Solver solver;
  while (forever) solver.step(1000000);  // compute
}

APART void perform(ns::Task& task) {
  task.run();  // perform
  sink = 2;
}

APART void lock() {
  ns::Locker locker;
  perform(locker);
}

APART void litter(int depth) {
  if (depth > 0) litter(depth - 1);
  sink = depth;
}

// Its frame has no fixed size, and lies over stale return addresses.
APART void rest_in_grown_frame(int depth, int bytes) {
  volatile auto* room = static_cast<unsigned char*>(alloca(bytes));
  room[0] = 0;
  if (depth > 0) rest_in_grown_frame(depth - 1, bytes);
  if (depth == 0) pause();
  sink = room[0];
}

APART void grow() {
  litter(40);
  rest_in_grown_frame(0, 800);
  sink = 3;
}

APART void recurse() {
  rest_in_grown_frame(2, 64);
  sink = 4;
}

APART void handle(int) {
  pause();
  sink = 5;
}

APART void interrupt() {
  std::signal(SIGUSR1, handle);
  std::raise(SIGUSR1);
  sink = 6;
}

APART void ask_time() {
  timespec now{};
  while (forever) clock_gettime(CLOCK_MONOTONIC, &now);
}

APART void descend(int depth) {
  volatile unsigned char room[50000];
  room[0] = 0;
  if (depth > 0) descend(depth - 1);
  if (depth == 0) compute();
  sink = room[0];
}

APART void go_deep() {
  descend(2);
  sink = 7;
}

APART void fill(int zeros) {
  static char buffer[4'000'000];
  sink = read(zeros, buffer, sizeof buffer);
}

// It waits for the kernel's work, and computes for a moment.
APART void call_kernel() {
  const int zeros = open("/dev/zero", O_RDONLY);
  ns::Solver solver;
  while (forever) {
    fill(zeros);  // fill
    solver.step(20000);
  }
}

APART void wait_briefly() {
  const timespec moment{0, 20000};
  while (forever) {
    if (nanosleep(&moment, nullptr) != 0) std::abort();
    ns::relax(20000);
  }
}

APART void* begin(void* argument) {
  const struct {
    const char* name;
    void (*work)();
  } works[] = {{"compute", compute}, {"lock", lock},          {"grow", grow},
               {"recurse", recurse}, {"time", ask_time},      {"interrupt", interrupt},
               {"deep", go_deep},    {"kernel", call_kernel}, {"brief", wait_briefly}};
  prctl(PR_SET_NAME, argument);
  for (const auto& each : works) {
    if (std::strcmp(each.name, static_cast<char*>(argument)) == 0) each.work();
  }
  return nullptr;
}

int main(int count, char** arguments) {
  held.lock();
  pthread_t thread{};
  for (int i = 1; i < count; i++) pthread_create(&thread, nullptr, begin, arguments[i]);
  std::puts("started");
  std::fflush(stdout);
  pthread_join(thread, nullptr);  // join
  return 1;
}
