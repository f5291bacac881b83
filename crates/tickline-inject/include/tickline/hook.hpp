// The hook that passes ranges on to the program's own functions. Include tickline.hpp rather than this.
#ifndef TICKLINE_HOOK_HPP
#define TICKLINE_HOOK_HPP

#include <utility>

#include "status.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// Calls `begin(name, domain)` and `end(name, domain)` for each scoped range, on the range's thread. They
/// must not throw. This replaces any earlier hook, but a range that ends does so in the hook in which it
/// began, so the functions are kept for the life of the process.
template <typename Begin, typename End>
void set_range_hook([[maybe_unused]] Begin begin, [[maybe_unused]] End end) {
#ifndef TICKLINE_DISABLE
  using Both = std::pair<Begin, End>;
  tickline_set_range_hook([](void* both, const char* name,
                             const char* domain) noexcept { static_cast<Both*>(both)->first(name, domain); },
                          [](void* both, const char* name, const char* domain) noexcept {
                            static_cast<Both*>(both)->second(name, domain);
                          },
                          new Both{std::move(begin), std::move(end)});
#endif
}

/// Undoes that for the ranges that begin from now on.
inline void clear_range_hook() { tickline_set_range_hook(nullptr, nullptr, nullptr); }

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_HOOK_HPP
