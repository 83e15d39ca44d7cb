find_package(GTest REQUIRED)
include(GoogleTest)

set(support_sources odd_jpeg.cc random_audio.cc random_primitives.cc scan_scripts.cc support.cc)
add_library(feedline_test_support OBJECT ${support_sources})
target_include_directories(feedline_test_support PUBLIC .)
target_link_libraries(feedline_test_support PUBLIC feedline_options GTest::gtest_main)
target_compile_definitions(feedline_test_support PUBLIC FEEDLINE_CHECKOUT="${PROJECT_SOURCE_DIR}")

# add_test_program(<target> <source>...): a folder's *_test.cc are compiled as one file, so their
# private names must differ.
function(add_test_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE feedline_engine feedline_test_support)
  # The tests spend their time in the engine, so their own code is barely optimized.
  target_compile_options(${target} PRIVATE -Og ${relative_file_macro})
  set(grouped "")
  foreach(source IN LISTS ARGN)
    get_filename_component(source ${source} ABSOLUTE)
    # ccache cannot reuse a file that names a build folder in another checkout, so it stays apart.
    file(STRINGS ${source} build_folders REGEX "FEEDLINE_[A-Z]+_OUTPUT")
    if(source MATCHES "_test\\.cc$" AND NOT build_folders)
      list(APPEND grouped ${source})
    endif()
  endforeach()
  compile_by_folder(${target} ${grouped})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cc)
add_test_program(feedline_tests ${test_sources})

if(pim_simulator)
  add_subdirectory(pim)
endif()
if(cuda_module)
  add_subdirectory(cuda)
endif()
