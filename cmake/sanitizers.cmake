# Most of a build under sanitizers is spent compiling glue, which the tests then barely run. So only
# the code that touches pixels is optimized, and the tests parse the standard headers once.

set(common_headers <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque>
    <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <span> <string> <thread>
    <variant> <vector> <fmt/format.h> <fmt/ranges.h>)

function(choose_optimization_for_sanitizers target)
  target_compile_options(${target} PRIVATE -Og)
  set(hot_sources ${ARGN})
  list(FILTER hot_sources INCLUDE REGEX "/src/(backends|codecs|core|plan|executors/pim/simulator)/")
  set_property(SOURCE ${hot_sources} APPEND PROPERTY COMPILE_OPTIONS -O1)
endfunction()
