// Times a body against the floor, which is two bare reads of the counter.
#pragma once

#include <x86intrin.h>

#include <chrono>
#include <cstdio>

template <typename Body>
double nanoseconds_each(int repeats, Body body) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) {
    body();
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / repeats;
}

// A function of its own, whose instructions cpp.py counts.
template <typename Body>
[[gnu::noinline]] double time_body(int repeats, Body body) {
  return nanoseconds_each(repeats, body);
}

// Prints the nanoseconds of both as JSON. They take turns, so that drift affects them alike.
template <typename Body>
void print_floor_and_cost(Body body, int repeats) {
  constexpr int kRounds = 20;
  double floor = 0;
  double cost = 0;
  for (int round = 0; round < kRounds; ++round) {
    floor += nanoseconds_each(repeats, [] {
      asm volatile("" : : "r"(__rdtsc()));
      asm volatile("" : : "r"(__rdtsc()));
    });
    cost += time_body(repeats, body);
  }
  std::printf("[%f, %f]\n", floor / kRounds, cost / kRounds);
}
