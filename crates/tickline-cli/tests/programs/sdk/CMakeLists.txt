cmake_minimum_required(VERSION 3.16)
project(tour CXX)

find_package(tickline 0.1 REQUIRED)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Werror)
link_libraries(Threads::Threads)

foreach(program tour timers benchmarks)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE tickline::tickline)

  add_executable(${program}_disabled ${program}.cpp)
  target_link_libraries(${program}_disabled PRIVATE tickline::disabled)
  target_compile_options(${program}_disabled PRIVATE -fno-exceptions -fno-rtti)
endforeach()
