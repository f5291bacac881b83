// Uses the benchmark loop, the iteration log and the range hook of tickline.hpp.
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <thread>

#include "check.hpp"

namespace {

bool has(const char* text, std::string_view part) { return std::string_view{text}.find(part) != part.npos; }

// Each interval lasts a quarter of a second.
struct Constant {
  void tic() {}
  void toc(double& time_s) const { time_s = 0.25; }
};

void benchmark() {
  int calls = 0, setups = 0;
  tickline::Bench bench{tickline::Timer::with_backend(Constant{})};
  bench.name("three").warmup(0).repetitions(3).batch(1).flops(100).breakdown(false);
  const auto result = bench.run_with_setup([&] { ++setups; }, [&] { return ++calls; });
  const auto figures = result.figures();
  CHECK(calls == 3 && setups == 3 && figures->warmup == 0 && figures->repetitions == 3);
  CHECK(figures->median_s == 0.25 && figures->flops_per_s == 400 && std::isnan(figures->bytes_per_s));
  CHECK(has(result.table(), "400.0 FLOP/s") && has(result.json(), R"({"schema":1,"name":"three",)"));

  const auto parts = tickline::Bench{}.warmup(1).repetitions(5).run([] {
    TICKLINE_RANGE("outer");
    for (int turn = 0; turn < 2; ++turn) tickline::Range inner{"inner %d", turn};
  });
  const auto ranges = parts.ranges();
  CHECK(ranges.size() == 2 && has(ranges[0].name, "outer") && has(ranges[1].name, "inner %d") &&
        ranges[1].count == 2);
  CHECK(has(parts.table(true), "    inner %d") && has(parts.json(), R"(["outer","inner %d"])"));
}

void failures_have_causes() {
  const auto nothing = [] {};
  const auto failed = tickline::Bench{}.try_run([] { return 7; });
  CHECK(says(failed.status(), TICKLINE_CALLBACK_FAILED, "gave 7") && std::isnan(failed.figures()->max_s));
  CHECK(failed.ranges().empty() && *failed.json() == 0);
  CHECK(says(tickline::Bench{}.repetitions(0).run(nothing).status(), TICKLINE_INVALID_ARGUMENT,
             "at least one"));
  CHECK(
      says(tickline::Bench{}.min_time_s(NAN).run(nothing).status(), TICKLINE_INVALID_ARGUMENT, "min_time_s"));
  CHECK(!tickline::Bench{tickline::Stream::opencl(nullptr)}.run(nothing));
#if __cpp_exceptions
  const auto thrown = tickline::bench([] { throw std::runtime_error{"diverged"}; });
  CHECK(says(thrown.status(), TICKLINE_CALLBACK_FAILED, "threw: diverged"));
#endif
}

void iteration_log() {
  int waits = 0;
  const auto before = tickline::now();
  auto log = tickline::IterationLog::synchronized([&] { ++waits; });
  CHECK(log.record([](tickline::Iteration& iteration) {
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    iteration.set("residual", 0.5);
  }));
  CHECK(says(log.record([](tickline::Iteration&) { return 3; }), TICKLINE_CALLBACK_FAILED, "gave 3"));
  CHECK(log.record([](tickline::Iteration& iteration) { iteration.set("other", NAN); }));
  CHECK(log.count() == 2 && waits == 5 && *log.time_s(1) < before.elapsed_s() - 0.049);
  CHECK(*log.value("residual", 0) == 0.5 && says(log.value("residual", 1), TICKLINE_NO_SAMPLES, "residual"));
  CHECK(says(log.time_s(2), TICKLINE_INVALID_ARGUMENT, "iteration 2"));
  CHECK(has(log.json(), R"("residual":[0.5,null])") && has(log.json(), R"("other":[null,"NaN"])"));
}

std::string heard_by_a_hook() {
  static std::string heard;
  tickline::Range early{"early"};
  tickline::set_range_hook(
      [](const char* name, const char* domain) {
        TICKLINE_RANGE("the hook's own");
        heard += std::string{"<"} + domain + name + ">";
      },
      [](const char* name, const char*) { heard += std::string{"</"} + name + ">"; });
  tickline::Range outer{tickline::Domain{"io."}, "read %d", 7};
  tickline::Range inner{"parse"};
  early.end();
  outer.end();
  tickline::clear_range_hook();
  tickline::Range late{"late"};
  late.end();
  inner.end();
  return heard;
}

}  // namespace

int main() {
#ifdef TICKLINE_DISABLE
  constexpr bool kEnabled = false;
#else
  constexpr bool kEnabled = true;
#endif
  if (kEnabled) {
    benchmark();
    failures_have_causes();
    iteration_log();
    CHECK(heard_by_a_hook() == "<io.read 7><parse></parse></read 7><parse></parse>");
  } else {
    const auto result = tickline::bench([] { ++failures; });
    CHECK(result && result.figures()->median_s == 0 && *result.json() == 0 && heard_by_a_hook().empty());
  }
  return failures == 0 ? 0 : 1;
}
