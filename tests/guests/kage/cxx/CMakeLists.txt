cmake_minimum_required(VERSION 3.21)
project(shapes C CXX)

add_library(shapes STATIC shapes.cpp)
add_executable(program main.cpp)
target_link_libraries(program shapes m)
