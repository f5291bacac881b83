// Prints the nanoseconds of the floor and of an NVTX push and pop, cycling through N plain names.
#include <nvtx3/nvToolsExt.h>
#include <x86intrin.h>

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr int kRounds = 20;
constexpr int kRepeats = 1'000'000;

template <typename Body>
double nanoseconds_each(Body body) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRepeats; ++i) {
    body();
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         kRepeats;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::vector<std::string> names(std::stoul(argv[1]));
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = "aten::op_" + std::to_string(i);
    nvtxRangePushA(names[i].c_str());
    nvtxRangePop();
  }
  double floor = 0;
  double range = 0;
  auto name = names.begin();
  for (int round = 0; round < kRounds; ++round) {
    floor += nanoseconds_each([] {
      asm volatile("" : : "r"(__rdtsc()));
      asm volatile("" : : "r"(__rdtsc()));
    });
    range += nanoseconds_each([&] {
      nvtxRangePushA(name->c_str());
      nvtxRangePop();
      name = name + 1 == names.end() ? names.begin() : name + 1;
    });
  }
  std::printf("[%f, %f]\n", floor / kRounds, range / kRounds);
}
