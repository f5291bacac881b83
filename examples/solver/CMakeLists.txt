cmake_minimum_required(VERSION 3.16)
project(solver CXX)

find_package(tickline REQUIRED)
add_executable(solver solver.cpp)
target_link_libraries(solver PRIVATE tickline::tickline)
