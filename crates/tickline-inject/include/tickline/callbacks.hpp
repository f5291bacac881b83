// How the library calls the program's own functions. Include tickline.hpp rather than this.
#ifndef TICKLINE_CALLBACKS_HPP
#define TICKLINE_CALLBACKS_HPP

#include <cstdio>
#include <exception>
#include <type_traits>

#include "status.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {
namespace detail {

/// What the program's own function has just thrown on this thread, until the library's call reports that.
inline thread_local char thrown[512] = "";

inline Status with_thrown(Status status) {
  if (status.code() != TICKLINE_CALLBACK_FAILED || thrown[0] == 0) return status;
  Status told{status.code(), thrown};
  thrown[0] = 0;
  return told;
}

/// Runs the program's own function for the library, into which nothing may unwind.
template <typename Function, typename... Arguments>
int call_back(Function&& function, Arguments&... arguments) noexcept {
  using Returned = decltype(function(arguments...));
  static_assert(!std::is_same_v<Returned, bool>, "return nothing, or a code that is zero if it worked");
#if __cpp_exceptions
  try {
#endif
    if constexpr (std::is_void_v<Returned>) {
      return function(arguments...), 0;
    } else {
      return static_cast<int>(function(arguments...));
    }
#if __cpp_exceptions
  } catch (const std::exception& error) {
    std::snprintf(thrown, sizeof thrown, "the program's function threw: %s", error.what());
  } catch (...) {
    std::snprintf(thrown, sizeof thrown, "the program's function threw what is no std::exception");
  }
  return -1;
#endif
}

/// Whether it can say that a function has failed. A residual that was returned by mistake cannot.
template <typename Returned>
inline constexpr bool is_code =
    std::is_void_v<Returned> || std::is_integral_v<Returned> || std::is_enum_v<Returned>;

/// `call_back` for a function of no arguments, as the C API takes it.
template <typename Function>
int act(void* function) noexcept {
  return call_back(*static_cast<Function*>(function));
}

}  // namespace detail
}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_CALLBACKS_HPP
