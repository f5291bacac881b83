// Uses the clock and the timers of tickline.hpp that need no device.
#include <chrono>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <thread>

#include "check.hpp"

namespace {

#ifdef TICKLINE_DISABLE
constexpr bool kEnabled = false;
#else
constexpr bool kEnabled = true;
#endif

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds{2}); }

// Its intervals last 1, 2 and 4 seconds, and so on.
struct Doubling {
  void tic() { next_s *= 2; }
  int toc(double& time_s) const { return time_s = next_s, 0; }
  double next_s = 0.5;
};

void stopwatch() {
  const auto before = tickline::now();
  tickline::Stopwatch watch;
  CHECK(says(watch.stop(), TICKLINE_WRONG_STATE, "stop") && std::isnan(*watch.lap()));
  CHECK(watch.start() && watch.is_running());
  nap();
  CHECK(*watch.lap() > 0.001 && watch.pause());
  const double paused_s = watch.elapsed_s();
  nap();
  CHECK(std::abs(watch.elapsed_s() / paused_s - 1) < 0.01 && watch.resume());
  const double elapsed_s = *watch.stop();
  CHECK(elapsed_s < before.elapsed_s() && before.seconds_since(tickline::now()) == 0);
  CHECK(before.ticks() > 0 && before.unix_ns() > 0);

  tickline::Stopwatch off{false};
  CHECK(off.resume() && off.start() && *off.stop() == 0);
}

void statistics() {
  auto timer = tickline::Timer::with_backend(Doubling{});
  CHECK(timer.median_s().code() == TICKLINE_NO_SAMPLES && timer.toc().code() == TICKLINE_WRONG_STATE);
  CHECK(timer.tic() && timer.toc() && timer.tic() && timer.toc());
  CHECK(timer.reduce_with([](double& time_s, std::uint32_t& rank) { time_s += 8, rank = 3; }));
  tickline::Timer moved = std::move(timer);
  CHECK(moved.tic() && *moved.toc(2) == 6);
  CHECK(moved.count() == 4 && moved.total_s() == 15 && *moved.mean_s() == 3.75 && *moved.latest_s() == 6);
  CHECK(*moved.min_s() == 1 && *moved.median_s() == 2 && *moved.max_s() == 6);
  const auto samples = moved.samples();
  CHECK(samples.size() == 3 && samples[0].rank == TICKLINE_NO_RANK && samples[2].rank == 3);
  moved.clear();
  CHECK(moved.count() == 0);
}

void failures_have_causes() {
  int waits = 0;
  auto timer = tickline::Timer::synchronized([&] { return ++waits > 2 ? 7 : 0; });
  CHECK(timer.tic() && timer.toc() && says(timer.tic(), TICKLINE_CALLBACK_FAILED, "gave 7"));
#if __cpp_exceptions
  auto throwing = tickline::Timer::synchronized([] { throw std::runtime_error{"the device is lost"}; });
  CHECK(says(throwing.tic(), TICKLINE_CALLBACK_FAILED, "threw: the device is lost"));
  tickline::Timer reducing;
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): programs throw anything.
  CHECK(reducing.reduce_with([](double&, std::uint32_t&) { throw 1; }) && reducing.tic());
  CHECK(says(reducing.toc(), TICKLINE_CALLBACK_FAILED, "no std::exception"));
#endif
  CHECK(says(timer.tic(), TICKLINE_CALLBACK_FAILED, "gave 7"));
  CHECK(timer.hold(1) && !*timer.hold(1) && says(timer.hold(-1), TICKLINE_INVALID_ARGUMENT, "-1"));
  const auto no_stream = tickline::Stream::opencl(nullptr);
  const auto& cause = no_stream.status();
  CHECK(!no_stream && says(tickline::Timer{no_stream}.tic(), cause.code(), cause.message()));
  tickline::LaunchTimer launches{no_stream, tickline::LaunchMode::wait_once};
  CHECK(says(launches.finish().mean(), cause.code(), cause.message()));
  CHECK(std::isnan(launches.finish().stddev()->device_s));
  tickline::LaunchTimer off{no_stream, tickline::LaunchMode::off};
  CHECK(off.tic() && off.toc() && off.finish().launches().empty());
}

void everything_succeeds_with_zero() {
  tickline::Timer timer{tickline::Stream::cuda(nullptr)};
  CHECK(timer && timer.tic() && *timer.toc() == 0 && *timer.median_s() == 0 && timer.samples().empty());
  tickline::LaunchTimer launches{tickline::Stream::hip(nullptr), tickline::LaunchMode::wait_each};
  CHECK(launches.toc() && launches.finish().mean()->device_s == 0 && *launches.finish().table() == 0);
  CHECK(*tickline::Stopwatch{}.stop() == 0 && tickline::now().elapsed_s() == 0);
}

}  // namespace

int main() {
  if (kEnabled) {
    stopwatch();
    statistics();
    failures_have_causes();
  } else {
    everything_succeeds_with_zero();
  }
  return failures == 0 ? 0 : 1;
}
