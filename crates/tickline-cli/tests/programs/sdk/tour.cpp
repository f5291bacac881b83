// Uses the ranges and recordings of tickline.hpp: tour SCENARIO FOLDER.
#include <cerrno>
#include <exception>
#include <string>
#include <string_view>
#include <thread>
#include <tickline.hpp>
#include <type_traits>

#include "check.hpp"

static_assert(!std::is_move_constructible_v<tickline::Range>);
static_assert(!std::is_copy_constructible_v<tickline::AsyncRange>);

namespace {

const tickline::Domain kIo{"io"};

void iterate(int step) {
  TICKLINE_RANGE("step %d of %s", step, "three");
  // clang-format off
  TICKLINE_RANGE(__func__); TICKLINE_RANGE("100% literal");
  // clang-format on
  TICKLINE_RANGE_IN(kIo, "read");
  tickline::counter("residual", 1.0 / (step + 1));
}

void named_ranges() {
  const std::string name = "object, and more";
  const tickline::Range from_string{name};
  const tickline::Range from_view{std::string_view{name}.substr(0, 6)};
  const tickline::Range literal{"50%s"};
  const tickline::Range formatted{kIo, "file %03d", 7};
  const tickline::Range overlong{"long %5000d", 1};
  tickline::Range early{kIo, "early"};
  early.arg("bytes", name.size());
  early.arg("offset", -2);
  early.arg("cached", true);
  early.arg("path", name);
  early.end();
  tickline::mark("restart", {{"residual", 0.5}, {"why", "stalled"}});
}

void ranges(const char* folder) {
  int evaluated = 0;
  const bool was_recording = tickline::is_recording();
  {
    TICKLINE_RANGE("before %d", ++evaluated);
  }
  CHECK(evaluated == (was_recording ? 1 : 0));

  tickline::Recording recording{folder};
  CHECK(recording.status());
  for (int step = 0; step < 3; ++step) {
    tickline::step(static_cast<unsigned>(step));
    errno = EDOM;
    iterate(step);
    CHECK(errno == EDOM);
  }
  named_ranges();
  std::thread{[request = tickline::AsyncRange{"request"}]() mutable {
    tickline::set_thread_name("worker");
    tickline::push(kIo, "pushed");
    tickline::pop(kIo);
    request.end();
  }}.join();
  tickline::pause();
  {
    TICKLINE_RANGE("paused");
  }
  tickline::resume();
#if __cpp_exceptions
  try {
    TICKLINE_RANGE("unwound");
    throw std::exception{};
  } catch (const std::exception&) {
    tickline::next_step();
  }
#endif
  CHECK(recording.flush());
  CHECK(recording.finish());
}

void operators(const char* folder) {
  tickline::OperatorProfiler profiler{folder};
  for (unsigned step = 0; step < 4; ++step) {
    profiler.step(step, step % 2 == 1);
    const auto serial = profiler.begin("Default/Conv2D-op1", 0);
    std::thread{[parallel = profiler.begin_async("Default/Add-op2", 1)]() mutable { parallel.end(); }}.join();
  }
  CHECK(profiler.stop());
}

void errors(const char* folder) {
  tickline::RecordingOptions options;
  options.if_exists = 99;
  const tickline::Recording invalid{folder, options};
  const tickline::Recording first{folder};
  tickline::Recording second{std::string{folder} + "2"};
  CHECK(first && std::string_view{first.folder()}.find(folder) != std::string_view::npos);
  CHECK(!invalid && says(invalid.status(), TICKLINE_INVALID_ARGUMENT, "if_exists"));
  CHECK(says(second.finish(), TICKLINE_WRONG_STATE, "already"));
  const char* const no_name = nullptr;
  const tickline::Range range{no_name};
  const tickline::Range empty{std::string_view{}};
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view scenario = argv[1];
  if (scenario == "ranges") ranges(argv[2]);
  if (scenario == "operators") operators(argv[2]);
  if (scenario == "errors") errors(argv[2]);
  return failures == 0 ? 0 : 1;
}
