find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(feedline_tests ${test_sources})
target_link_libraries(feedline_tests PRIVATE feedline_engine GTest::gtest_main)
target_compile_definitions(feedline_tests PRIVATE FEEDLINE_CHECKOUT="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(feedline_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
