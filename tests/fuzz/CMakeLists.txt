# Needs Clang. Only the code under test is built, to keep this quick.
file(GLOB fuzzed CONFIGURE_DEPENDS ../../src/codecs/image/*.cc ../../src/codecs/image/jpeg/*.cc
     ../../src/codecs/audio/*.cc ../../src/backends/cpu/jpeg/*.cc)
foreach(name core/array io/cold_reads store/private_files core/element io/file core/memory core/portable_math
             core/args core/error core/json core/message io/remote_storage core/sample core/value
             store/cache_folder store/index_store
             sources/coco/annotation_file sources/coco/parser sources/coco/segmentation
             sources/records/example sources/records/example_reader sources/records/feature_survey
             sources/records/framing io/inflate store/shard_table
             sources/records/tar sources/records/tar_summary sources/records/tar_samples
             sources/tables/column_names sources/tables/file_table sources/tables/label_lists
             sources/tables/labels sources/tables/rows sources/tables/table_layout)
  list(APPEND fuzzed ../../src/${name}.cc)
endforeach()
add_library(feedline_fuzzed OBJECT ${fuzzed})
target_include_directories(feedline_fuzzed PUBLIC ../../include ../../src)
target_link_libraries(feedline_fuzzed PUBLIC feedline_dependencies)
# Tracing comparisons would slow the kernels down many times, and they compare nothing of interest.
target_compile_options(feedline_fuzzed PUBLIC -fsanitize=fuzzer-no-link)
file(GLOB kernels ../../src/backends/cpu/jpeg/*_kernels.cc)
set_source_files_properties(${kernels} ../../src/codecs/image/jpeg/scalar_decoder.cc
                            PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)

add_custom_target(fuzzers)
foreach(name header decoder index tfrecord example tar list coco audio)
  add_executable(fuzz_${name} fuzz_${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE feedline_fuzzed)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
