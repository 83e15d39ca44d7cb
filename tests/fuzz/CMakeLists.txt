# Needs Clang. To keep the build short, the fuzzers link only the layers that parse files, and the
# CPU back end's JPEG decoder.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB jpeg_sources CONFIGURE_DEPENDS ${src}/backends/cpu/jpeg/*.cc)
add_library(feedline_fuzzed_jpeg OBJECT ${jpeg_sources})
target_link_libraries(feedline_fuzzed_jpeg PUBLIC feedline_options)
set(fuzzed feedline_core feedline_io feedline_codecs feedline_store feedline_sources
           feedline_fuzzed_jpeg)

# Tracing comparisons would slow the kernels down many times, and they compare nothing of interest.
file(GLOB kernels ${src}/backends/cpu/jpeg/*_kernels.cc ${src}/codecs/image/jpeg/scalar_*.cc
     ${src}/codecs/image/jpeg/unpacked_decoder.cc)
set_source_files_properties(${kernels} DIRECTORY . ${src} PROPERTIES
                            COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)

add_custom_target(fuzzers)
file(GLOB fuzzer_sources CONFIGURE_DEPENDS fuzz_*.cc)
foreach(source IN LISTS fuzzer_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${fuzzed})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
