// The benchmark loop. Include tickline.hpp rather than this.
#ifndef TICKLINE_BENCH_HPP
#define TICKLINE_BENCH_HPP

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "callbacks.hpp"
#include "timers.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// Makes the compiler take `value` as read and changed, so that it keeps the work that leads to it.
template <typename Value>
void keep(const Value& value) {
#if defined(__GNUC__) || defined(__clang__)
  __asm__ volatile("" : : "r"(&value) : "memory");
#else
  static void (*volatile const unknown)(const volatile void*) = [](const volatile void*) {};
  unknown(&value);
#endif
}

using Figures = tickline_figures;
using RangeTime = tickline_range_time;

/// The result of a benchmark, or why there is none. Its texts last as long as it does.
class Measurement : public detail::Owner<tickline_measurement> {
 public:
  /// Every time is for one repetition. After a failure all are NaN.
  Result<Figures> figures() const {
    auto figures = detail::sized<Figures>();
    Status outcome = call(tickline_measurement_figures, &figures);
    for (double* figure :
         {&figures.median_s, &figures.median_low_s, &figures.median_high_s, &figures.noise_pct,
          &figures.mean_s, &figures.stddev_s, &figures.min_s, &figures.p25_s, &figures.p75_s, &figures.max_s,
          &figures.bytes_per_s, &figures.flops_per_s}) {
      if (!outcome) *figure = detail::no_seconds;
    }
    return {std::move(outcome), figures};
  }
  /// The body's ranges on all threads, longest first.
  std::vector<RangeTime> ranges() const& {
    return all<RangeTime>(tickline_measurement_range_count, tickline_measurement_range);
  }
  /// Their names would not outlast a temporary.
  std::vector<RangeTime> ranges() const&& = delete;
  const char* table(bool nested = false) const { return tickline_measurement_table(get(), nested); }
  const char* json() const { return tickline_measurement_json(get()); }

 private:
  friend class Bench;
  Measurement(const Timer& timer, const tickline_bench_options& options, tickline_action_function body,
              void* data)
      : Owner{timer.status(), tickline_bench, timer.get(), &options, body, data} {
    explain(detail::with_thrown(status()));
  }
};

/// A benchmark's settings, which tickline_bench_options describes, and its way to measure.
class Bench {
 public:
  /// On the host's clock.
  Bench() = default;
  /// On the device's clock.
  explicit Bench(const Stream& stream) : timer_{stream} {}
  /// It measures as `timer` does. If that has a reduction, all ranks repeat the body equally often.
  explicit Bench(Timer timer) : timer_{std::move(timer)} {}

  Bench& name(std::string value) { return name_ = std::move(value), *this; }
  Bench& warmup(std::int64_t value) { return set(options_.warmup, value); }
  Bench& repetitions(std::int64_t value) { return set(options_.repetitions, value); }
  Bench& min_repetitions(std::int64_t value) { return set(options_.min_repetitions, value); }
  Bench& max_repetitions(std::int64_t value) { return set(options_.max_repetitions, value); }
  Bench& batch(std::int64_t value) { return set(options_.batch, value); }
  Bench& min_time_s(double value) { return set(options_.min_time_s, value); }
  Bench& noise_pct(double value) { return set(options_.noise_pct, value); }
  Bench& time_limit_s(double value) { return set(options_.time_limit_s, value); }
  Bench& flops(double value) { return options_.flops = value, *this; }
  Bench& bytes(std::uint64_t value) { return options_.bytes = value, *this; }
  Bench& flush_cache(bool value) { return options_.flush_cache = value, *this; }
  Bench& hold(bool value) { return options_.hold = value, *this; }
  Bench& breakdown(bool value) { return options_.no_breakdown = !value, *this; }
  Bench& synchronize_ranges(bool value) { return options_.synchronize_ranges = value, *this; }

  /// Repeats `body`. The compiler takes what it returns as used. If it throws, the benchmark fails.
  template <typename Body>
  [[nodiscard]] Measurement run(Body body) {
    return try_run([&body] { use(body); });
  }

  /// As `run`, but `body` returns a code that is zero if it worked.
  template <typename Body>
  [[nodiscard]] Measurement try_run(Body body) {
    static_assert(detail::is_code<decltype(body())>, "return a code that is zero if it worked, or use run");
    return measure(nullptr, detail::act<Body>, &body);
  }

  /// As `run`, with `setup()` before each repetition, untimed.
  template <typename Setup, typename Body>
  [[nodiscard]] Measurement run_with_setup(Setup setup, Body body) {
    using Both = std::pair<Setup&, Body&>;
    Both both{setup, body};
    const auto prepare = [](void* data) {
      return detail::call_back([data] { use(static_cast<Both*>(data)->first); });
    };
    const auto repeat = [](void* data) {
      return detail::call_back([data] { use(static_cast<Both*>(data)->second); });
    };
    return measure(+prepare, +repeat, &both);
  }

 private:
  /// To the C API, zero is the default.
  template <typename Number>
  Bench& set(Number& field, Number value) {
    field = value == 0 ? TICKLINE_NONE : value;
    return *this;
  }

  template <typename Function>
  static void use(Function& function) {
    if constexpr (std::is_void_v<decltype(function())>) {
      function();
    } else {
      keep(function());
    }
  }

  Measurement measure(tickline_action_function setup, tickline_action_function body, void* data) {
    options_.name = name_.c_str();
    options_.setup = setup;
    return {timer_, options_, body, data};
  }

  Timer timer_;
  std::string name_;
  tickline_bench_options options_ = detail::sized<tickline_bench_options>();
};

/// Benchmarks `body` on the host's clock, with the default settings.
template <typename Body>
[[nodiscard]] Measurement bench(Body body) {
  return Bench{}.run(std::move(body));
}

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_BENCH_HPP
