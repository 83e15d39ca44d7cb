# libfeedline_cuda.so: the kernels and the calls to the driver. The engine loads it on first use.

set(FEEDLINE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if nvcc is found")
# Machine code for those, and PTX for any other GPU from Turing on.
set(FEEDLINE_CUDA_CODE "sm_80;sm_90;compute_75" CACHE STRING "What nvcc makes of the kernels")

set(cuda_module OFF)
if(FEEDLINE_CUDA STREQUAL "AUTO")
  find_package(CUDAToolkit 12 QUIET)
elseif(FEEDLINE_CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
endif()
if(NOT FEEDLINE_CUDA OR NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cuda_driver)
  message(STATUS "Building without the CUDA back end")
  return()
endif()

set(cuda_source ${PROJECT_SOURCE_DIR}/src/executors/cuda)
set(cuda_output ${PROJECT_BINARY_DIR}/cuda)
file(MAKE_DIRECTORY ${cuda_output})
# As on the CPU, a fused multiply-add would round differently.
set(cuda_flags -std=c++20 -O3 --fmad=false --expt-relaxed-constexpr -lineinfo -Xptxas=-v
    -Xfatbin=-compress-all -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include)
foreach(code IN LISTS FEEDLINE_CUDA_CODE)
  string(REPLACE sm_ compute_ architecture ${code})
  list(APPEND cuda_flags -gencode=arch=${architecture},code=${code})
endforeach()

# An nvcc that refuses the host's compiler must not keep anyone from installing the rest.
file(CONFIGURE OUTPUT ${cuda_output}/probe.cu CONTENT "#include <span>\n__global__ void probe() {}\n")
execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -ptx probe.cu
                WORKING_DIRECTORY ${cuda_output} RESULT_VARIABLE failed ERROR_VARIABLE complaint)
if(failed AND FEEDLINE_CUDA STREQUAL "AUTO")
  message(WARNING "Building without the CUDA back end, since nvcc fails: ${complaint}")
  return()
endif()
set(cuda_module ON)

# Each header with kernels is compiled by itself. NAME.log has the compiler's report.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${cuda_source}/kernels/*.h)
set(cuda_kernel_headers "")
set(fatbins "")
set(embedded "")
set(symbols "")
foreach(header IN LISTS headers)
  file(STRINGS ${header} kernels REGEX "^FL_KERNEL\\(")
  if(NOT kernels)
    continue()
  endif()
  file(RELATIVE_PATH name ${cuda_source}/kernels ${header})
  string(REGEX REPLACE "\\.h$" "" name ${name})
  string(MAKE_C_IDENTIFIER ${name} name)
  set(stem ${cuda_output}/${name})
  # With a relative path, ccache can reuse the result in another checkout.
  file(RELATIVE_PATH included ${PROJECT_SOURCE_DIR}/src ${header})
  file(CONFIGURE OUTPUT ${stem}.cu CONTENT "#include \"${included}\"\n")
  add_custom_command(
    OUTPUT ${stem}.fatbin
    BYPRODUCTS ${stem}.log
    COMMAND sh -c "\"$@\" >\"$0\" 2>&1 || ! cat \"$0\"" ${stem}.log
            ${nvcc_launcher} ${CUDAToolkit_NVCC_EXECUTABLE} ${cuda_flags}
            -MD -MF ${stem}.d -MT ${stem}.fatbin -fatbin ${stem}.cu -o ${stem}.fatbin
    DEPENDS ${stem}.cu
    DEPFILE ${stem}.d
    VERBATIM)
  list(APPEND cuda_kernel_headers ${header})
  list(APPEND fatbins ${stem}.fatbin)
  string(APPEND embedded "EMBED(image_${name}, \"${stem}.fatbin\");\n")
  string(APPEND symbols "image_${name}, ")
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/cmake/cuda_images.cc.in ${cuda_output}/images.cc @ONLY)
set_source_files_properties(${cuda_output}/images.cc PROPERTIES OBJECT_DEPENDS "${fatbins}")

add_library(feedline_cuda SHARED ${cuda_source}/module/driver.cc ${cuda_output}/images.cc
            src/core/error.cc src/core/message.cc)
target_include_directories(feedline_cuda PRIVATE include src)
target_compile_options(feedline_cuda PRIVATE -Wall -Wextra)
target_link_libraries(feedline_cuda PRIVATE CUDA::cuda_driver)
# The toolkit's libcuda is a stub, and ccache does not see what the assembler includes.
set_target_properties(feedline_cuda PROPERTIES SKIP_BUILD_RPATH ON CXX_COMPILER_LAUNCHER "")
