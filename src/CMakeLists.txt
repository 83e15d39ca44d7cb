# The layers of the engine, from the bottom up. Each folder is a target, and may include only the
# folders that come before it here. scripts/check_layers.py reads this list and checks that.
set(layers
    core
    io
    codecs
    store
    sources
    order
    plan
    ops
    backends
    pipeline
    runtime
    executors
    prepare
    loader
    profiling)

add_library(feedline_options INTERFACE)
target_include_directories(feedline_options INTERFACE ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(feedline_options INTERFACE feedline_dependencies)
# A fused multiply-add rounds differently, and results must not depend on the processor.
target_compile_options(feedline_options INTERFACE -ffp-contract=off -Wall -Wextra
                                                  -Wno-missing-field-initializers)

# All layers together. It links objects, not archives, because operators, codecs, sources and
# executors register themselves and nothing refers to them.
add_library(feedline_engine INTERFACE)
target_link_libraries(feedline_engine INTERFACE feedline_options)

# The kernels are vectorized by hand. GCC's own attempts pack the JPEG lanes' state into vectors,
# which is slower, and before 12.3 can miscompile Highway's emulated ones.
file(GLOB_RECURSE kernel_sources backends/cpu/*_kernels.cc codecs/*_kernels.cc)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

function(add_object_library target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC feedline_options)
  compile_by_folder(${target} ${ARGN})
  if(FEEDLINE_SANITIZE AND FEEDLINE_TESTS)
    choose_optimization_for_sanitizers(${target})
  endif()
endfunction()

# These folders are modules, which are loaded on first use. See cmake/cuda.cmake and pim.cmake.
set(cuda_module_folder "/src/executors/cuda/module/")
set(pim_module_folders "/src/executors/pim/[^/]+/")

foreach(layer IN LISTS layers)
  # The glob lets a new operator, codec, source or executor be one new file.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cc)
  list(FILTER sources EXCLUDE REGEX "${cuda_module_folder}|${pim_module_folders}")
  add_object_library(feedline_${layer} ${sources})
  target_sources(feedline_engine INTERFACE $<TARGET_OBJECTS:feedline_${layer}>)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS executors/pim/*.cc)
list(FILTER sources INCLUDE REGEX "${pim_module_folders}")
add_object_library(feedline_pim_host ${sources})
