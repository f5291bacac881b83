// Does the little that is wanted of it, and then goes on for long in the way that its argument names.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): `record` names the library.
  static void* const library = dlopen(std::getenv("TICKLINE_LIBRARY"), RTLD_NOW);
  reinterpret_cast<void (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

void ranges(const char* name, long count) {
  for (long i = 0; i < count; ++i) {
    nvtxRangePushA(name);
    nvtxRangePop();
  }
}

void steps(uint64_t count, uint64_t repeats = 1) {
  for (uint64_t step = 0; step < count; ++step) {
    call("tickline_step", step < 20 ? step : 20 + (step / repeats));
    ranges("wanted", 1);
    call("tickline_pause");
    call("tickline_resume");
  }
}

void children() {
  for (int child = 0; child < 300; ++child) {
    if (fork() == 0) {
      ranges("unwanted", 10);
      std::exit(0);
    }
    wait(nullptr);
  }
}

// Never has a step, like a DataLoader's worker.
void worker() {
  for (int round = 0; round < 300; ++round) {
    ranges("unwanted", 10'000);
    usleep(1000);
  }
}

void long_names() {
  for (int name = 0; name < 2000; ++name) {
    ranges((std::string(4000, 'x') + std::to_string(name)).c_str(), 1);
  }
}

void until_input_ends() {
  ranges("wanted", 10);
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> ways{
      {"few-steps", [] { steps(30); }},
      {"many-steps", [] { steps(200'000); }},
      {"repeated-steps", [] { steps(200'000, 4); }},
      {"few-ranges", [] { ranges("wanted", 10); }},
      {"children", children},
      {"worker", worker},
      {"long-names", long_names},
      {"until-input-ends", until_input_ends},
  };
  ways.at(argv[1])();
}
