// Programs that each stress one dimension of a recording: growth_load SHAPE SIZE.
#include <pthread.h>
#include <sys/wait.h>
#include <tickline.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t long_text = 4000;

void ranges(long count) {
  static const tickline_site site = tickline_site_named(nullptr, "work");
  for (long i = 0; i < count; ++i) tickline_end(tickline_begin(site));
}

void range_named(const std::string& name) {
  tickline_push(nullptr, name.c_str());
  tickline_pop(nullptr);
}

void live_threads(long count) {
  pthread_barrier_t all_alive;
  pthread_barrier_init(&all_alive, nullptr, count);
  std::vector<std::thread> threads(count);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      ranges(100);
      pthread_barrier_wait(&all_alive);
      ranges(100);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void passing_threads(long count) {
  for (long i = 0; i < count; ++i) std::thread(ranges, 10).join();
}

void names(long count, const std::string& stem) {
  for (long i = 0; i < count; ++i) range_named(stem + std::to_string(i));
}

void nest(long depth, bool distinct) {
  for (long i = 0; i < depth; ++i)
    tickline_push(nullptr, ("level " + std::to_string(distinct ? i : 0)).c_str());
  for (long i = 0; i < depth; ++i) tickline_pop(nullptr);
}

void never_ended(long count) {
  for (long i = 0; i < count; ++i) {
    tickline_push(nullptr, "never ended");
    ranges(20);
  }
}

void long_arguments(long count) {
  const tickline_site site = tickline_site_named(nullptr, "query");
  for (long i = 0; i < count; ++i) {
    const std::string text = std::to_string(i) + std::string(long_text, 'q');
    tickline_arg argument{"text", TICKLINE_ARG_TEXT, {}};
    argument.value.text = text.c_str();
    tickline_end(tickline_begin_with(site, &argument, 1));
  }
}

void steps(long count, long ranges_each) {
  for (long i = 0; i < count; ++i) {
    tickline_step(i);
    tickline_push(nullptr, "iteration");
    ranges(ranges_each);
    tickline_pop(nullptr);
  }
}

void requests_in_flight(long count) {
  const tickline_site site = tickline_site_named(nullptr, "request");
  std::vector<tickline_async_range> requests(count);
  for (tickline_async_range& request : requests) request = tickline_async_begin(site, nullptr, 0);
  for (const tickline_async_range& request : requests) tickline_async_end(request);
}

void pauses(long count) {
  for (long i = 0; i < count; ++i) {
    tickline_resume();
    ranges(2);
    tickline_pause();
    ranges(1);
  }
}

void counters(long count) {
  for (long i = 0; i < count; ++i) {
    const tickline_site site = tickline_site_named(nullptr, ("counter " + std::to_string(i)).c_str());
    for (int value = 0; value < 10; ++value) {
      tickline_counter(site, value);
      ranges(1);
    }
  }
}

void ranks(long count) {
  for (long rank = 0; rank < count; ++rank) {
    if (fork() != 0) continue;
    setenv("RANK", std::to_string(rank).c_str(), 1);
    execl("/proc/self/exe", "growth_load", "steps", "200", nullptr);
    std::abort();
  }
  while (wait(nullptr) > 0) continue;
}

void forks(long count, void (*leave)(int)) {
  ranges(1);
  for (long i = 0; i < count; ++i) {
    if (fork() == 0) {
      ranges(10);
      leave(0);
    }
    wait(nullptr);
  }
}

void killed(long count) {
  for (long i = 0; i < count; ++i) range_named(i % 2 == 0 ? "even" : "odd");
  std::raise(SIGKILL);
}

void bursts(long count) {
  for (long i = 0; i < count; ++i) {
    ranges(1000);
    usleep(10'000);
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)(long)> shapes = {
      {"flat", ranges},
      {"bursts", bursts},
      {"killed", killed},
      {"live-threads", live_threads},
      {"passing-threads", passing_threads},
      {"names", [](long count) { names(count, "name "); }},
      {"long-names", [](long count) { names(count, std::string(long_text, 'n')); }},
      {"long-arguments", long_arguments},
      {"deep", [](long depth) { nest(depth, false); }},
      {"deep-names", [](long depth) { nest(depth, true); }},
      {"never-ended", never_ended},
      {"steps", [](long count) { steps(count, 2); }},
      {"full-steps", [](long count) { steps(count, 1000); }},
      {"in-flight", requests_in_flight},
      {"pauses", pauses},
      {"counters", counters},
      {"ranks", ranks},
      {"forks", [](long count) { forks(count, std::exit); }},
      {"abrupt-forks", [](long count) { forks(count, _exit); }},
  };
  shapes.at(argv[1])(std::stol(argv[2]));
}
