# Most of a small file's time goes into the same headers and templates as its neighbours'. So each
# folder is compiled as one file, which takes under half as long. A private name must then be unique
# in its folder, but for `kRegistration`.

option(FEEDLINE_UNITY "Compile each folder as one file" ON)

# A unity file includes its sources by their absolute paths. This keeps those out of __FILE__, so
# that ccache can reuse the result in another checkout.
set(relative_file_macro -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

# compile_by_folder(<target> <source>...): compiles the given sources of each folder as one file.
function(compile_by_folder target)
  if(NOT FEEDLINE_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_UNIQUE_ID kRegistration)
  foreach(source IN LISTS ARGN)
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(REGEX REPLACE "^src/" "" folder ${folder})
    # The codecs have the same private names on purpose, and their libraries' macros clash.
    if(NOT folder MATCHES "^codecs/(audio|image)$")
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()

  # This target is never built. It gives clang-tidy and editors each file's own command.
  add_library(${target}_by_file OBJECT EXCLUDE_FROM_ALL ${ARGN})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    set_property(TARGET ${target}_by_file PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
  endforeach()
  get_target_property(libraries ${target} LINK_LIBRARIES)
  target_link_libraries(${target}_by_file PRIVATE ${libraries})
endfunction()
