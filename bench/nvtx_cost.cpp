// Prints the nanoseconds of the floor and of an NVTX push and pop, cycling through plain names:
// nvtx_cost NAMES REPEATS.
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <string>
#include <vector>

#include "floor.hpp"

int main(int /*argc*/, char** argv) {
  std::vector<std::string> names(std::stoul(argv[1]));
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = "aten::op_" + std::to_string(i);
    nvtxRangePushA(names[i].c_str());
    nvtxRangePop();
  }
  auto name = names.begin();
  const auto push_and_pop = [&] {
    nvtxRangePushA(name->c_str());
    nvtxRangePop();
    name = name + 1 == names.end() ? names.begin() : name + 1;
  };
  print_floor_and_cost(push_and_pop, std::stoi(argv[2]));
}
