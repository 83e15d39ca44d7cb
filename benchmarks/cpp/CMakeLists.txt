find_package(benchmark REQUIRED)
add_executable(feedline_stages stages.cc)
target_link_libraries(feedline_stages PRIVATE feedline_engine benchmark::benchmark)
