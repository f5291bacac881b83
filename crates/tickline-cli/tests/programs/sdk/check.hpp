// A check that fails is printed and counted.
#pragma once

#include <cstdio>
#include <string_view>
#include <tickline.hpp>

inline int failures = 0;

#define CHECK(claim) \
  static_cast<void>((claim) || (++failures, std::fprintf(stderr, "line %d: %s\n", __LINE__, #claim)))

inline bool says(const tickline::Status& status, tickline_status code, std::string_view words) {
  return !status && status.code() == code && std::string_view{status.message()}.find(words) != words.npos;
}
