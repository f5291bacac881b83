// Solves Poisson's equation on a square by conjugate gradients. It logs the residual and the time at each
// iteration, benchmarks the whole solve, and writes both as JSON.
//
//   tickline sdk --prefix sdk
//   cmake -S examples/solver -B build -DCMAKE_PREFIX_PATH="$PWD/sdk" -DCMAKE_BUILD_TYPE=Release
//   cmake --build build && build/solver
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <tickline.hpp>
#include <vector>

namespace {

using Vector = std::vector<double>;
constexpr std::size_t kSide = 128;

// The five-point stencil, with zeros beyond the edge.
void multiply(const Vector& in, Vector& out) {
  TICKLINE_RANGE("multiply");
  for (std::size_t row = 0; row < kSide; ++row) {
    for (std::size_t column = 0; column < kSide; ++column) {
      const std::size_t at = row * kSide + column;
      out[at] = 4 * in[at] - (row > 0 ? in[at - kSide] : 0) - (row + 1 < kSide ? in[at + kSide] : 0) -
                (column > 0 ? in[at - 1] : 0) - (column + 1 < kSide ? in[at + 1] : 0);
    }
  }
}

double dot(const Vector& left, const Vector& right) {
  TICKLINE_RANGE("dot");
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

// out = first + factor * second
void combine(Vector& out, const Vector& first, double factor, const Vector& second) {
  TICKLINE_RANGE("combine");
  for (std::size_t at = 0; at < out.size(); ++at) out[at] = first[at] + factor * second[at];
}

double true_residual(const Vector& load, const Vector& solution) {
  Vector residual(load.size());
  multiply(solution, residual);
  combine(residual, load, -1, residual);
  return std::sqrt(dot(residual, residual));
}

Vector solve(const Vector& load, tickline::IterationLog* log) {
  Vector solution(load.size()), residual = load, direction = load, product(load.size());
  for (double square = dot(load, load); square > 1e-12;) {
    multiply(direction, product);
    const double step = square / dot(direction, product), before = square;
    combine(solution, solution, step, direction);
    combine(residual, residual, -step, product);
    square = dot(residual, residual);
    combine(direction, residual, square / before, direction);
    if (!log) continue;
    log->record([&](tickline::Iteration& iteration) {
      iteration.set("recurrent residual", std::sqrt(square));
      iteration.set("true residual", true_residual(load, solution));
    });
  }
  return solution;
}

}  // namespace

int main() {
  const Vector load(kSide * kSide, 1.0);
  tickline::IterationLog log;
  solve(load, &log);
  std::puts("iteration    time_ms   residual");
  for (std::size_t index = 0; index < log.count(); ++index) {
    if (index % 50 != 0 && index + 1 != log.count()) continue;
    std::printf("%9zu %10.3f %10.2e\n", index, 1e3 * *log.time_s(index), *log.value("true residual", index));
  }

  const auto result =
      tickline::Bench{}.name("solve").time_limit_s(3).run([&] { return solve(load, nullptr); });
  if (!result) {
    std::fprintf(stderr, "%s\n", result.status().message());
    return 1;
  }
  std::printf("\n%s\n", result.table());
  std::ofstream{"iterations.json"} << log.json();
  std::ofstream{"solve.json"} << result.json();
}
