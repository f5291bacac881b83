// Tickline for C++17, on top of tickline.h. No call throws: one that can fail returns a Status.
// With TICKLINE_DISABLE defined, every call does nothing, and the library is not needed.
#ifndef TICKLINE_HPP
#define TICKLINE_HPP

#include "tickline/bench.hpp"
#include "tickline/device.hpp"
#include "tickline/hook.hpp"
#include "tickline/iteration_log.hpp"
#include "tickline/ranges.hpp"
#include "tickline/recording.hpp"
#include "tickline/status.hpp"
#include "tickline/timers.hpp"

#endif  // TICKLINE_HPP
