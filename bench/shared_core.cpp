// As src/rounds.rs, for the C++ macro, the C++ object and NVTX with 50 names: shared_core ROUNDS.
#include <nvtx3/nvToolsExt.h>
#include <x86intrin.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <string>
#include <tickline.hpp>
#include <vector>

namespace {

template <typename Body>
unsigned long long ticks(Body body) {
  const unsigned long long start = __rdtsc();
  for (int i = 0; i < 2000; ++i) {
    body();
  }
  return __rdtsc() - start;
}

unsigned long long probe() {
  return ticks([] {
    asm volatile(".rept 8; add $1, %%r8; add $1, %%r9; add $1, %%r10; add $1, %%r11; .endr"
                 :
                 :
                 : "r8", "r9", "r10", "r11");
  });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::vector<std::string> names(50);
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = "aten::op_" + std::to_string(i);
  }
  auto name = names.begin();
  const auto floor = [] {
    asm volatile("" : : "r"(__rdtsc()));
    asm volatile("" : : "r"(__rdtsc()));
  };
  const auto nvtx = [&] {
    nvtxRangePushA(name->c_str());
    nvtxRangePop();
    name = name + 1 == names.end() ? names.begin() : name + 1;
  };
  std::vector<std::array<unsigned long long, 6>> rounds(std::stoul(argv[1]));
  for (auto& round : rounds) {
    round = {probe(),
             ticks(floor),
             ticks([] { TICKLINE_RANGE("solve"); }),
             ticks([] { const tickline::Range range{"solve"}; }),
             ticks(nvtx),
             probe()};
  }
  char before = '[';
  for (const auto& [first, least, macro, object, pushed, last] : rounds) {
    std::printf("%c[%llu,%llu,%llu,%llu,%llu,%llu]", before, first, least, macro, object, pushed, last);
    before = ',';
  }
  std::puts("]");
}
