// Times a step on every rank, and keeps the slowest rank's time and its number. Then it benchmarks a
// collective.
//
//   tickline sdk --prefix sdk
//   mpicxx -std=c++17 mpi_timer.cpp $(PKG_CONFIG_PATH=sdk/lib/pkgconfig pkg-config --cflags --libs tickline)
//   mpirun -n 2 ./a.out
#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <thread>
#include <tickline.hpp>
#include <utility>

static void check(const tickline::Status& status) {
  if (status) return;
  std::fprintf(stderr, "%s\n", status.message());
  // The other ranks would wait for this one's time for ever.
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  tickline::Timer timer;
  check(timer.reduce_with([rank](double& time_s, std::uint32_t& slowest) {
    struct {
      double time_s;
      int rank;
    } pair{time_s, rank};
    const int code = MPI_Allreduce(MPI_IN_PLACE, &pair, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
    time_s = pair.time_s;
    slowest = static_cast<std::uint32_t>(pair.rank);
    return code;
  }));

  for (int step = 0; step < 3; ++step) {
    check(timer.tic());
    std::this_thread::sleep_for(std::chrono::milliseconds(100 * rank));
    check(timer.toc());
  }

  for (const tickline::Sample& sample : timer.samples()) {
    std::printf("rank %d: %.9f s on rank %d\n", rank, sample.total_s, static_cast<int>(sample.rank));
  }

  // The ranks agree on how often to repeat it, so none is left waiting in the barrier.
  const auto result = tickline::Bench{std::move(timer)}.time_limit_s(1).try_run([rank] {
    std::this_thread::sleep_for(std::chrono::milliseconds(2 * rank));
    return MPI_Barrier(MPI_COMM_WORLD);
  });
  check(result.status());
  std::printf("rank %d: %.9f s for the benchmark\n", rank, (*result.figures()).median_s);
  MPI_Finalize();
}
