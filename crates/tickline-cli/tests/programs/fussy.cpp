// An NVTX client that would notice a tool in any of the ways that its first argument names. It then exits
// with 70.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <nvtx3/nvtx3.hpp>
#include <string>

namespace {

void require(bool holds, const char* what) {
  if (!holds) {
    std::printf("fussy: not true: %s\n", what);
    std::fflush(stdout);
    _exit(70);
  }
}

void ranges(const char* name, long count) {
  for (long i = 0; i < count; ++i) {
    nvtxRangePushA(name);
    nvtxRangePop();
  }
}

void new_names(int count) {
  std::array<char, 32> name{};
  for (int i = 0; i < count; ++i) {
    std::snprintf(name.data(), name.size(), "name %d", i);
    ranges(name.data(), 1);
  }
}

void limit(int resource, rlim_t value) {
  const rlimit both{value, value};
  setrlimit(resource, &both);
}

void on_smallest_stack(void* (*work)(void*)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  pthread_t thread{};
  require(pthread_create(&thread, &attributes, work, nullptr) == 0, "a thread starts");
  pthread_join(thread, nullptr);
}

void small_stack() {
  on_smallest_stack([](void*) -> void* {
    const nvtx3::scoped_range first{L"first", nvtx3::payload{1}};
    ranges("work", 200'000);
    return nullptr;
  });
}

void out_of_memory() {
  ranges("work", 10);
  limit(RLIMIT_AS, 300U << 20U);
  for (size_t bytes = 1U << 20U; bytes >= 4096; bytes /= 2) {
    while (mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    }
  }
  static void* volatile last = nullptr;
  do {
    last = std::malloc(16);
  } while (last != nullptr);
  new_names(20'000);
  nvtxDomainRegisterStringA(nvtxDomainCreateA("domain"), "registered");
  ranges("work", 1'000'000);
}

long address_space_bytes() {
  std::array<char, 64> text{};
  const int file = open("/proc/self/statm", O_RDONLY);
  require(read(file, text.data(), text.size() - 1) > 0, "it can see its size");
  close(file);
  return std::strtol(text.data(), nullptr, 10) * sysconf(_SC_PAGESIZE);
}

void address_space() {
  const long before = address_space_bytes();
  new_names(1000);
  ranges("work", 1'000'000);
  on_smallest_stack([](void*) -> void* {
    ranges("work", 1000);
    return nullptr;
  });
  // Long enough for the drain to have done all that it does.
  usleep(1'200'000);
  std::printf("%ld", address_space_bytes() - before);
}

// As a daemon does, with a write of the tool's that fails afterwards.
void data_at_descriptor_2() {
  close_range(0, ~0U, 0);
  for (const char* name : {"data 0", "data 1", "data 2"}) {
    open(name, O_CREAT | O_WRONLY, 0644);
  }
  limit(RLIMIT_FSIZE, 200'000);
  ranges("work", 3'000'000);
  require(write(2, "x", 1) == 1, "it can write");
}

// Some sandboxes refuse the call.
void refuse(long call) {
  std::array<sock_filter, 4> code{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{code.size(), code.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "it can filter its calls");
}

void descriptors() {
  for (int inherited = 3; inherited < 64; ++inherited) {
    close(inherited);
  }
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_NONBLOCK) == 0, "it gets a pipe");
  for (int round = 0; round < 2000; ++round) {
    ranges("work", 500);
    for (int number = ends[1] + 1; number < 64; ++number) {
      require(fcntl(number, F_GETFD) < 0, "it has no descriptor that it did not open");
    }
  }
  close(ends[1]);
  char byte = 0;
  require(read(ends[0], &byte, 1) == 0, "nothing else keeps its pipe open");
}

void keeps_closing() {
  nvtxMarkA("started");
  for (int round = 0; round < 20'000; ++round) {
    ranges("work", 50);
    for (int number = 40; number < 56; ++number) {
      close(number);
    }
  }
}

}  // namespace

// As a library that intercepts I/O by number. It would take a file in another table for the program's.
extern "C" ssize_t pwrite64(int, const void*, size_t, off64_t) { _exit(70); }  // NOLINT(readability-*)

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> steps{
      {"start", [] { nvtxMarkA("started"); }},
      {"small-stack", small_stack},
      {"out-of-memory", out_of_memory},
      {"address-space", address_space},
      {"data-at-2", data_at_descriptor_2},
      {"no-close_range", [] { refuse(SYS_close_range); }},
      {"no-unshare", [] { refuse(SYS_unshare); }},
      {"no-madvise", [] { refuse(SYS_madvise); }},
      {"small-disk", [] { limit(RLIMIT_FSIZE, 200'000); }},
      {"no-more-files", [] { limit(RLIMIT_NOFILE, 0); }},
      {"work", [] { ranges("work", 1'000'000); }},
      {"descriptors", descriptors},
      {"keeps-closing", keeps_closing},
      {"unflushed", [] { std::printf("unflushed"); }},
      {"pthread_exit", [] { pthread_exit(nullptr); }},
  };
  for (int step = 1; step < argc; ++step) {
    steps.at(argv[step])();
  }
}
