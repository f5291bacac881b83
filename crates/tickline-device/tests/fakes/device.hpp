// Two simulated GPUs behind the fake CUDA and HIP libraries, and the fake_ functions that tests steer them
// with. Each library includes this once. Its error codes are given as the vendor's own constants.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr int kDevices = 2;

struct Event {
  int device;
  bool recorded = false;
  bool scheduled = false;
  int64_t at_ns = 0;
};

struct Stream {
  int device = 0;
  bool capturing = false;
  bool blocked = false;
  int64_t busy_until_ns = 0;
  std::deque<std::function<void()>> behind_callback;
};

struct World {
  std::mutex mutex;
  std::condition_variable unblocked;
  Stream default_streams[kDevices];
  std::set<Stream*> streams;
  std::set<Event*> events;
  std::map<uintptr_t, size_t> buffers;
  std::map<std::string, int> calls;
  // Time passes only in fake_sleep and in waits, once a test has asked to hear of them.
  void (*on_sleep)(int64_t) = nullptr;
  int64_t virtual_ns = 0;
  double rate = 1;
  int calls_until_failure = -1;
  int failure = 0;
  std::string failing, failed;
  int misuses = 0;
  int retained = 0;
  int64_t filled_bytes = 0;
  World() { default_streams[1].device = 1; }
};

// It is never destroyed, since the program's exit handlers may still call in.
World& world() {
  static auto* instance = new World;
  return *instance;
}

thread_local int current_device = kNoCurrentDevice;
thread_local int capture_mode = kGlobalCapture;

using Lock = std::unique_lock<std::mutex>;

int64_t now_ns() {
  auto real = std::chrono::steady_clock::now().time_since_epoch();
  return world().on_sleep ? world().virtual_ns : std::chrono::nanoseconds(real).count();
}

void sleep_until(Lock& lock, int64_t end_ns) {
  int64_t left_ns = std::max<int64_t>(0, end_ns - now_ns());
  if (world().on_sleep) {
    world().virtual_ns += left_ns;
    return world().on_sleep(left_ns);
  }
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::nanoseconds(left_ns));
  lock.lock();
}

// Runs one of the vendor's functions, unless the test has asked for this call to fail.
template <typename Body>
Status serve(const char* function, Body body) {
  World& w = world();
  Lock lock(w.mutex);
  w.calls[function]++;
  bool counts = w.calls_until_failure >= 0 && std::string(function).rfind(w.failing, 0) == 0;
  if (counts && w.calls_until_failure-- == 0) {
    w.failed = function;
    return remember(static_cast<Status>(w.failure));
  }
  return remember(body(lock));
}

#define SERVE(...) return serve(__func__, [&]([[maybe_unused]] Lock& lock) -> Status { __VA_ARGS__; })

Stream* stream_of(void* handle) {
  if (reinterpret_cast<uintptr_t>(handle) <= 2) {
    return current_device < 0 ? nullptr : &world().default_streams[current_device];
  }
  auto found = world().streams.find(static_cast<Stream*>(handle));
  return found == world().streams.end() ? nullptr : *found;
}

void submit(Stream* stream, std::function<void()> work) {
  world().misuses += stream->capturing;
  stream->blocked ? stream->behind_callback.push_back(std::move(work)) : work();
}

int64_t occupy(Stream* stream, int64_t length_ns) {
  return stream->busy_until_ns = std::max(now_ns(), stream->busy_until_ns) + length_ns;
}

// Waits, queries and allocations spoil any capture in the process, unless the thread is relaxed.
void check_capture_mode() {
  for (Stream* stream : world().streams)
    world().misuses += stream->capturing && capture_mode != kRelaxedCapture;
}

bool is_done(const Event* event) { return event->scheduled && event->at_ns <= now_ns(); }

Status create_event(void** handle) {
  if (current_device < 0) return kInvalidHandle;
  *handle = *world().events.insert(new Event{current_device}).first;
  return kSuccess;
}

Status record_event(void* event_handle, void* stream_handle) {
  auto* event = static_cast<Event*>(event_handle);
  Stream* stream = stream_of(stream_handle);
  if (!world().events.count(event) || !stream || stream->device != event->device) return kInvalidHandle;
  world().misuses += event->recorded && !is_done(event);
  *event = Event{event->device, true};
  submit(stream, [=] {
    if (world().events.count(event)) *event = Event{event->device, true, true, occupy(stream, 0)};
  });
  return kSuccess;
}

Status query_event(void* handle) {
  check_capture_mode();
  auto* event = static_cast<Event*>(handle);
  if (!world().events.count(event)) return kInvalidHandle;
  return !event->recorded || is_done(event) ? kSuccess : kNotReady;
}

Status wait_for_event(Lock& lock, void* handle) {
  if (query_event(handle) != kNotReady) return query_event(handle);
  auto* event = static_cast<Event*>(handle);
  world().unblocked.wait(lock, [&] { return event->scheduled; });
  sleep_until(lock, event->at_ns);
  return kSuccess;
}

Status elapsed(float* milliseconds, void* start, void* end) {
  for (void* event : {start, end}) {
    if (query_event(event) != kSuccess) return query_event(event);
    if (!static_cast<Event*>(event)->recorded) return kInvalidHandle;
  }
  auto length_ns = static_cast<double>(static_cast<Event*>(end)->at_ns - static_cast<Event*>(start)->at_ns);
  *milliseconds = static_cast<float>(length_ns * world().rate / 1e6);
  return kSuccess;
}

// Its memory is kept, so that no later event has its address.
Status destroy_event(void* handle) {
  return world().events.erase(static_cast<Event*>(handle)) ? kSuccess : kInvalidHandle;
}

Status wait_for_stream(Lock& lock, void* handle) {
  Stream* stream = stream_of(handle);
  if (!stream) return kInvalidHandle;
  world().misuses += stream->capturing;
  world().unblocked.wait(lock, [&] { return !stream->blocked; });
  sleep_until(lock, stream->busy_until_ns);
  return kSuccess;
}

Status add_callback(void* handle, const std::function<void()>& callback) {
  Stream* stream = stream_of(handle);
  if (!stream) return kInvalidHandle;
  submit(stream, [=] {
    stream->blocked = true;
    std::thread([=] {
      callback();
      Lock lock(world().mutex);
      for (stream->blocked = false; !stream->blocked && !stream->behind_callback.empty();) {
        stream->behind_callback.front()();
        stream->behind_callback.pop_front();
      }
      world().unblocked.notify_all();
    }).detach();
  });
  return kSuccess;
}

uintptr_t allocate(size_t bytes) {
  check_capture_mode();
  uintptr_t address = world().buffers.empty() ? 4096 : world().buffers.rbegin()->first + 4096;
  world().buffers[address] = bytes;
  return address;
}

// It takes a millisecond, which tests must not find in their intervals.
Status fill(uintptr_t address, size_t bytes, void* handle) {
  Stream* stream = stream_of(handle);
  if (!stream || !world().buffers.count(address) || world().buffers[address] < bytes) return kInvalidHandle;
  world().filled_bytes += static_cast<int64_t>(bytes);
  submit(stream, [=] { occupy(stream, 1'000'000); });
  return kSuccess;
}

Status name_device(char* name, int length, int device) {
  std::snprintf(name, length, "Fake GPU %d", device);
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(misc-definitions-in-headers)
extern "C" {

// With `on_sleep`, time is virtual. `rate` is the length of a host's nanosecond on the device's clock.
void fake_reset(void (*on_sleep)(int64_t), double rate) {
  World& w = world();
  Lock lock(w.mutex);
  w.on_sleep = on_sleep;
  w.rate = rate;
  w.calls_until_failure = -1;
  w.filled_bytes = w.misuses = w.retained = 0;
  w.failed.clear();
  w.calls.clear();
  w.streams.clear();
  w.events.clear();
  w.buffers.clear();
  for (Stream& stream : w.default_streams) stream.busy_until_ns = 0;
  current_device = kNoCurrentDevice;
  capture_mode = kGlobalCapture;
}

void* fake_stream(int device) {
  Lock lock(world().mutex);
  auto* stream = *world().streams.insert(new Stream).first;
  stream->device = device;
  return stream;
}

void fake_launch(void* handle, int64_t length_ns) {
  Lock lock(world().mutex);
  Stream* stream = stream_of(handle);
  submit(stream, [=] { occupy(stream, length_ns); });
}

void fake_sleep(int64_t length_ns) {
  Lock lock(world().mutex);
  sleep_until(lock, now_ns() + length_ns);
}

void fake_synchronize(void* handle) {
  Lock lock(world().mutex);
  world().misuses += wait_for_stream(lock, handle) != kSuccess;
}

void fake_capture(void* handle, bool capturing) {
  Lock lock(world().mutex);
  stream_of(handle)->capturing = capturing;
}

void fake_set_device(int device) { current_device = device; }

// Has one call fail with `code`, after `skip` others, among the functions whose names start with `function`.
void fake_fail(const char* function, int skip, int code) {
  Lock lock(world().mutex);
  world().failing = function;
  world().calls_until_failure = skip;
  world().failure = code;
}

const char* fake_failed() { return world().failed.c_str(); }

// The calls of a function, or one of the figures that are named here.
int64_t fake_count(const char* name) {
  World& w = world();
  Lock lock(w.mutex);
  std::map<std::string, int64_t> figures{
      {"resources", static_cast<int64_t>(w.events.size() + w.buffers.size()) + w.retained},
      {"misuses", w.misuses},
      {"filled_bytes", w.filled_bytes},
      {"current_device", current_device},
      {"relaxed", capture_mode == kRelaxedCapture}};
  return figures.count(name) ? figures[name] : w.calls[name];
}
}
// NOLINTEND(misc-definitions-in-headers)
