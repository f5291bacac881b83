// Prints the nanoseconds of the floor and of one form of C++ range: cpp_cost FORM REPEATS.
#include <string>
#include <tickline.hpp>

#include "floor.hpp"

int main(int /*argc*/, char** argv) {
  const std::string form = argv[1];
  const int repeats = std::stoi(argv[2]);
  if (form == "macro") {
    print_floor_and_cost([] { TICKLINE_RANGE("solve"); }, repeats);
  } else if (form == "object") {
    print_floor_and_cost([] { const tickline::Range range{"solve"}; }, repeats);
  } else if (form == "string") {
    print_floor_and_cost([&] { const tickline::Range range{form}; }, repeats);
  } else {
    int step = 0;
    print_floor_and_cost([&] { TICKLINE_RANGE("step %d", ++step); }, repeats);
  }
}
