find_package(benchmark REQUIRED)

if(pim_simulator)
  add_executable(feedline_simulator simulator.cc)
  target_link_libraries(feedline_simulator PRIVATE feedline_engine feedline_pim_code
                                                   feedline_pim_validation benchmark::benchmark)
endif()

add_executable(feedline_statistics statistics.cc)
target_link_libraries(feedline_statistics PRIVATE feedline_engine benchmark::benchmark)

add_executable(feedline_stages stages.cc)
target_link_libraries(feedline_stages PRIVATE feedline_engine benchmark::benchmark)

if(pim_simulator)
  set(support ${PROJECT_SOURCE_DIR}/tests/cpp)
  add_executable(feedline_dpu_cycles dpu_cycles.cc ${support}/pim_support.cc
                 ${support}/pim/native.cc ${support}/pim/profile.cc)
  target_compile_definitions(feedline_dpu_cycles PRIVATE FEEDLINE_PIM_OUTPUT="${pim_output}"
                             FEEDLINE_SYMBOLIZER="${PIM_SYMBOLIZER}")
  target_link_libraries(feedline_dpu_cycles PRIVATE feedline_engine feedline_pim_code
                                                    feedline_test_support)
endif()

# benchmarks/harness/serial_time.py builds its own copy of these. This target has them linted.
add_library(feedline_serial_time OBJECT serial_time.cc known_serial_time.cc)
target_link_libraries(feedline_serial_time PRIVATE feedline_options)
