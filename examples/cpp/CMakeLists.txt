cmake_minimum_required(VERSION 3.22)
project(feedline_example LANGUAGES CXX)

find_package(feedline 0.1 REQUIRED)
add_executable(load_batches load_batches.cc)
target_link_libraries(load_batches PRIVATE feedline::feedline)
