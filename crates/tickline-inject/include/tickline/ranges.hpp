// Ranges and other events. Include tickline.hpp rather than this.
#ifndef TICKLINE_RANGES_HPP
#define TICKLINE_RANGES_HPP

#include <atomic>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "status.hpp"

/// Begins a range that lasts to the end of the scope: TICKLINE_RANGE("solve") or TICKLINE_RANGE("step %d",
/// i). The name is a constant, and is looked up once. Its arguments are evaluated only while someone listens.
#define TICKLINE_RANGE(...) TICKLINE_RANGE_IN(::tickline::Domain{}, __VA_ARGS__)

/// As TICKLINE_RANGE, in a domain that is the same each time the line runs.
#if defined(__clang__) && __clang_major__ >= 22
// Under -Wpedantic it objects to __COUNTER__.
#define TICKLINE_RANGE_IN(domain, ...)                                                      \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"") \
      TICKLINE_PRIVATE_RANGE(__COUNTER__, domain, __VA_ARGS__) _Pragma("clang diagnostic pop")
#else
#define TICKLINE_RANGE_IN(domain, ...) TICKLINE_PRIVATE_RANGE(__COUNTER__, domain, __VA_ARGS__)
#endif

#define TICKLINE_PRIVATE_JOIN(first, second) first##second
#define TICKLINE_PRIVATE_FIRST(first, ...) first
#define TICKLINE_PRIVATE_PRINTF(position) TICKLINE_PRIVATE_FORMAT(position, (position) + 1)
#if defined(__GNUC__) || defined(__clang__)
#define TICKLINE_PRIVATE_COLD __attribute__((cold, noinline))
#else
#define TICKLINE_PRIVATE_COLD __declspec(noinline)
#endif

#ifdef TICKLINE_DISABLE
#define TICKLINE_PRIVATE_RANGE(id, domain, ...) \
  static_cast<void>(false && (static_cast<void>(::tickline::Range{domain, __VA_ARGS__}), true))
#else
#define TICKLINE_PRIVATE_RANGE(id, domain, ...)                                                              \
  static constexpr ::tickline::detail::Place TICKLINE_PRIVATE_JOIN(tickline_place_, id){                     \
      TICKLINE_PRIVATE_FIRST(__VA_ARGS__, 0), __FILE__, __LINE__};                                           \
  static ::tickline::detail::CallSite TICKLINE_PRIVATE_JOIN(tickline_site_,                                  \
                                                            id){TICKLINE_PRIVATE_JOIN(tickline_place_, id)}; \
  const ::tickline::Range TICKLINE_PRIVATE_JOIN(tickline_range_, id) {                                       \
    decltype(::tickline::detail::is_plain(__VA_ARGS__))::value || tickline_is_listening()                    \
        ? TICKLINE_PRIVATE_JOIN(tickline_site_, id).begin(domain, __VA_ARGS__)                               \
        : ::tickline::detail::Begun {}                                                                       \
  }
#endif

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// A group of ranges, such as one library's. Tables show it as the category.
class Domain {
 public:
  constexpr Domain() = default;
  explicit Domain(const char* name) noexcept : handle_{tickline_domain_named(name)} {}

  const tickline_domain* get() const { return handle_; }

 private:
  const tickline_domain* handle_ = nullptr;
};

/// A key with a number, a bool or a text. It borrows both, and is meant to be made in a call.
struct Arg : tickline_arg {
  template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Arg(const char* name, Number number) : tickline_arg{name, TICKLINE_ARG_INT, {}} {
    if constexpr (std::is_floating_point_v<Number>) {
      kind = TICKLINE_ARG_DOUBLE;
      value.real = static_cast<double>(number);
    } else if constexpr (std::is_signed_v<Number>) {
      value.integer = number;
    } else {
      kind = std::is_same_v<Number, bool> ? TICKLINE_ARG_BOOL : TICKLINE_ARG_UINT;
      value.natural = number;
    }
  }
  Arg(const char* name, const char* text) : tickline_arg{name, TICKLINE_ARG_TEXT, {}} { value.text = text; }
  Arg(const char* name, const std::string& text) : Arg{name, text.c_str()} {}
};
static_assert(sizeof(Arg) == sizeof(tickline_arg));

using Args = std::initializer_list<Arg>;

namespace detail {

struct Begun {
  std::uint64_t handle = 0;
};

struct Place {
  const char* name;
  const char* file;
  std::uint32_t line;
};

std::true_type is_plain(const char*);
template <typename... Values>
std::false_type is_plain(const char*, const Values&...);

/// It is initialised at compile time, so using it takes no guard and no lock.
class CallSite {
 public:
  explicit constexpr CallSite(const Place& place) : place_{&place} {}

  Begun begin(const Domain& domain, const char* /*name*/) { return {tickline_begin(site(domain))}; }

  // Being a template makes this the second choice for a name with no arguments.
  template <int = 0>
  TICKLINE_PRIVATE_PRINTF(3)
  Begun begin(const Domain& domain, const char* format, ...) {
    Begun begun;
    TICKLINE_PRIVATE_BEGIN_LABELLED(begun.handle, site(domain), format);
    return begun;
  }

 private:
  tickline_site site(const Domain& domain) {
    const tickline_site known = site_.load(std::memory_order_acquire);
    return known != 0 ? known : look_up(domain);
  }

  TICKLINE_PRIVATE_COLD tickline_site look_up(Domain domain) {
    const tickline_site made = tickline_site_at(domain.get(), place_->name, place_->file, place_->line);
    site_.store(made, std::memory_order_release);
    return made;
  }

  const Place* place_;
  std::atomic<tickline_site> site_{0};
};

inline tickline_site site(Domain domain, std::string_view name) {
  return tickline_site_sized(domain.get(), name.data(), name.size());
}

}  // namespace detail

/// A range that ends with its scope, also by unwinding. It stays on its thread, and cannot be moved.
class Range {
 public:
  /// The name is taken literally, and is looked up by its content.
  TICKLINE_PRIVATE_NAMED explicit Range(const char* name) : Range{Domain{}, name} {}
  TICKLINE_PRIVATE_NAMED explicit Range(std::string_view name) : Range{Domain{}, name} {}
  TICKLINE_PRIVATE_NAMED Range(Domain domain, const char* name)
      : handle_{tickline_begin_named(domain.get(), name)} {}
  TICKLINE_PRIVATE_NAMED Range(Domain domain, std::string_view name)
      : handle_{tickline_is_listening() ? tickline_begin(detail::site(domain, name)) : 0} {}

  /// As printf. All ranges of one template share a row, and the formatted text is each one's label.
  template <int = 0>
  TICKLINE_PRIVATE_NAMED TICKLINE_PRIVATE_PRINTF(2) explicit Range(const char* format, ...) {
    if (!tickline_is_listening()) return;
    TICKLINE_PRIVATE_BEGIN_LABELLED(handle_, tickline_site_named(nullptr, format), format);
  }
  template <int = 0>
  TICKLINE_PRIVATE_NAMED TICKLINE_PRIVATE_PRINTF(3) Range(Domain domain, const char* format, ...) {
    if (!tickline_is_listening()) return;
    TICKLINE_PRIVATE_BEGIN_LABELLED(handle_, tickline_site_named(domain.get(), format), format);
  }

  explicit Range(detail::Begun begun) : handle_{begun.handle} {}
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  static void* operator new(std::size_t) = delete;
  static void* operator new[](std::size_t) = delete;
  ~Range() { end(); }

  /// Attaches an argument, at any time before the range ends.
  template <typename Value>
  void arg(const char* key, const Value& value) const {
    const Arg one{key, value};
    if (handle_ != 0) tickline_add_args(handle_, &one, 1);
  }

  /// Ends the range now.
  void end() {
    if (handle_ != 0) tickline_end(std::exchange(handle_, 0));
  }

 private:
  tickline_range handle_ = 0;
};

/// A range that may be moved, and may end on any thread. It is nobody's parent.
class AsyncRange {
 public:
  AsyncRange() = default;
  TICKLINE_PRIVATE_NAMED explicit AsyncRange(std::string_view name, Args args = {})
      : AsyncRange{Domain{}, name, args} {}
  TICKLINE_PRIVATE_NAMED AsyncRange(Domain domain, std::string_view name, Args args = {})
      : handle_{tickline_is_listening()
                    ? tickline_async_begin(detail::site(domain, name), args.begin(), args.size())
                    : 0} {}

  explicit AsyncRange(detail::Begun begun) : handle_{begun.handle} {}
  AsyncRange(AsyncRange&& other) noexcept : handle_{std::exchange(other.handle_, 0)} {}
  AsyncRange& operator=(AsyncRange other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~AsyncRange() { end(); }

  /// Ends the range now.
  void end() {
    if (handle_ != 0) tickline_async_end(std::exchange(handle_, 0));
  }

 private:
  tickline_async_range handle_ = 0;
};

/// Begins a range that lasts until this thread's matching pop in the same domain.
inline void push(Domain domain, const char* name) { tickline_push(domain.get(), name); }
inline void push(const char* name) { push(Domain{}, name); }
/// A surplus pop is counted, and changes nothing.
inline void pop(Domain domain = {}) { tickline_pop(domain.get()); }

/// Records an instant: mark("restart", {{"residual", 0.5}}).
inline void mark(Domain domain, std::string_view name, Args args = {}) {
  if (tickline_is_listening()) tickline_mark(detail::site(domain, name), args.begin(), args.size());
}
inline void mark(std::string_view name, Args args = {}) { mark(Domain{}, name, args); }

/// Records the value that a counter has from now on.
inline void counter(Domain domain, std::string_view name, double value) {
  if (tickline_is_listening()) tickline_counter(detail::site(domain, name), value);
}
inline void counter(std::string_view name, double value) { counter(Domain{}, name, value); }

// As the C functions of the same names.
inline void step(std::uint64_t number) { tickline_step(number); }
inline void next_step() { tickline_next_step(); }
inline void pause() { tickline_pause(); }
inline void resume() { tickline_resume(); }
inline bool is_recording() { return tickline_is_recording(); }
inline void set_thread_name(const std::string& name) { tickline_set_thread_name(name.c_str()); }

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_RANGES_HPP
