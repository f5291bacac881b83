// Threads and forked processes that come and go, for the size limit's tests and scripts/soak.
//
//     churn COUNTS ROUNDS PAUSE_US [THREADS [CHILDREN]]
//
// COUNTS is a file of two 64-bit numbers, which all processes add to: the ranges that they were about to
// finish, and those that they have finished. Whenever they are killed, the truth lies between the two.
// It prints its pid.
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Counts {
  std::atomic<long> finishing;
  std::atomic<long> finished;
};

Counts* counts = nullptr;

template <typename End>
void finish(End end) {
  ++counts->finishing;
  end();
  ++counts->finished;
}

template <typename Body>
void range(const char* name, Body body) {
  nvtxRangePushA(name);
  body();
  finish(nvtxRangePop);
}

void leaves(const char* name, int count) {
  for (int i = 0; i < count; ++i) {
    range(name, [] {});
  }
}

// Each child goes in another way, and all but the first leave their rings behind.
[[noreturn]] void child(long number) {
  range("child", [] { leaves("in child", 300); });
  switch (number % 4) {
    case 0:
      std::exit(0);
    case 1:
      std::raise(SIGKILL);
      break;
    case 2:
      execlp("true", "true", nullptr);
      break;
    default:
      break;
  }
  _exit(0);
}

void one_round(long number, long threads, long children) {
  std::vector<std::thread> workers;
  std::promise<void> go;
  const std::shared_future<void> all_started = go.get_future().share();
  workers.reserve(threads);
  for (long i = 0; i < threads; ++i) {
    workers.emplace_back([all_started, request = nvtxRangeStartA("request")] {
      range("task", [&] {
        all_started.wait();
        leaves("in task", 1500);
      });
      finish([&] { nvtxRangeEnd(request); });
    });
  }
  go.set_value();
  for (long i = 0; i < children; ++i) {
    if (fork() == 0) {
      child(number + i);
    }
  }
  leaves("in round", 1500);
  while (wait(nullptr) > 0) {
  }
  for (auto& worker : workers) {
    worker.join();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto number = [&](int index, long otherwise) {
    return argc > index ? std::stol(argv[index]) : otherwise;
  };
  const int file = argc > 3 ? open(argv[1], O_RDWR | O_CREAT, 0644) : -1;
  if (file < 0 || ftruncate(file, sizeof(Counts)) != 0) {
    std::fprintf(stderr, "usage: churn COUNTS ROUNDS PAUSE_US [THREADS [CHILDREN]]\n");
    return 2;
  }
  counts = static_cast<Counts*>(mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  std::printf("%d\n", getpid());
  std::fflush(stdout);

  // A process that works at first and then only waits, until this one is gone.
  int until_the_end[2];
  if (pipe2(until_the_end, O_CLOEXEC) != 0) {
    return 1;
  }
  if (fork() == 0) {
    close(until_the_end[1]);
    if (fork() == 0) {
      nvtxRangePushA("idle");
      leaves("early", 100);
      char nothing = 0;
      _exit(static_cast<int>(read(until_the_end[0], &nothing, 1)));
    }
    _exit(0);
  }
  wait(nullptr);
  while (counts->finished < 100) {
    usleep(1000);
  }

  const nvtxRangeId_t session = nvtxRangeStartA("session");
  range("main", [&] {
    for (long i = 0; i < number(2, 0); ++i) {
      range("round", [&] { one_round(i, number(4, 3), number(5, 1)); });
      usleep(number(3, 0));
    }
    leaves("last", 7);
  });
  finish([&] { nvtxRangeEnd(session); });
}
