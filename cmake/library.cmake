# libfeedline, its headers, and the package that find_package(feedline) loads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(feedline SHARED)
add_library(feedline::feedline ALIAS feedline)
target_link_libraries(feedline PRIVATE feedline_engine)
target_compile_features(feedline PUBLIC cxx_std_20)
target_include_directories(feedline PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Releases keep source compatibility, but not binary compatibility.
set_target_properties(feedline PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/feedline)
write_basic_package_version_file(feedlineConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS feedline EXPORT feedline COMPONENT library)
if(TARGET feedline_pim)
  install(TARGETS feedline_pim LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT library)
endif()
if(cuda_module)
  install(TARGETS feedline_cuda COMPONENT library)
endif()
install(DIRECTORY include/feedline TYPE INCLUDE COMPONENT library)
install(EXPORT feedline NAMESPACE feedline:: FILE feedlineConfig.cmake
        DESTINATION ${package_dir} COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/feedlineConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT library)
