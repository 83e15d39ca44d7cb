# libfeedline_pim.so: the DPU back end and its simulator. The engine loads it on first use.
#
# Its DPU programs are compiled for the simulator with clang and lld, and for hardware with the
# UPMEM SDK. feedline builds without either, and then says at run time what is missing.

set(UPMEM_HOME "" CACHE PATH "The UPMEM SDK, for real DPUs. Empty means the environment's")
if(NOT UPMEM_HOME)
  set(UPMEM_HOME "$ENV{UPMEM_HOME}")
endif()
set(UPMEM_CHIP "" CACHE STRING "v1A or v1B. Empty leaves it to the vendor's compiler")
option(FEEDLINE_PIM_SIMULATOR "Compile the DPU programs for the simulator, if possible" ON)

set(pim_source ${PROJECT_SOURCE_DIR}/src/executors/pim)
set(pim_sdk ${pim_source}/simulator/sdk)
set(pim_output ${PROJECT_BINARY_DIR}/pim)
set(pim_flags -std=c11 -O2 -Wall -Wextra -DNR_TASKLETS=16 -I${PROJECT_SOURCE_DIR}/src)
# A DPU has 22 registers for values, and so five of RISC-V's 27 stay unused. Without jump tables,
# the simulator can follow every branch when it looks for constant factors.
set(pim_rv32_flags --target=riscv32 -march=rv32im -mabi=ilp32 -mno-relax -nostdlibinc
    -ffixed-x24 -ffixed-x25 -ffixed-x26 -ffixed-x27 -ffixed-x31 -fno-jump-tables
    -ffunction-sections -fdata-sections -gline-tables-only -isystem ${pim_sdk})
set(pim_link_flags -T ${pim_sdk}/program.ld --gc-sections --nmagic)
file(MAKE_DIRECTORY ${pim_output})

function(find_llvm_program variable name)
  set(names ${name})
  foreach(version RANGE 30 14 -1)
    list(APPEND names ${name}-${version})
  endforeach()
  find_program(${variable} NAMES ${names})
endfunction()

find_llvm_program(PIM_CLANG clang)
find_llvm_program(PIM_LLD ld.lld)
set(pim_simulator OFF)
if(FEEDLINE_PIM_SIMULATOR AND PIM_CLANG AND PIM_LLD)
  # Fails for a clang that is older than 14, or has no RISC-V.
  file(WRITE ${pim_output}/probe.c "#include <defs.h>\nint main(void) { return me(); }\n")
  execute_process(COMMAND ${PIM_CLANG} ${pim_rv32_flags} -c probe.c
                  WORKING_DIRECTORY ${pim_output} RESULT_VARIABLE failed ERROR_QUIET)
  if(NOT failed)
    set(pim_simulator ON)
  endif()
endif()
if(FEEDLINE_PIM_SIMULATOR AND NOT pim_simulator)
  message(WARNING "Simulated DPUs need clang 14 or later, and lld. Building without them.")
endif()

if(UPMEM_HOME)
  find_program(UPMEM_CLANG dpu-upmem-dpurte-clang HINTS ${UPMEM_HOME}/bin REQUIRED)
  find_path(UPMEM_INCLUDE dpu.h HINTS ${UPMEM_HOME}/include PATH_SUFFIXES dpu REQUIRED)
  find_library(UPMEM_LIBRARY dpu HINTS ${UPMEM_HOME}/lib ${UPMEM_HOME}/lib64 REQUIRED)
  set_source_files_properties(${pim_source}/host/hardware_rank.cc DIRECTORY src PROPERTIES
                              COMPILE_DEFINITIONS FEEDLINE_UPMEM
                              COMPILE_OPTIONS "-isystem;${UPMEM_INCLUDE}")
endif()

# One thread runs all of a DPU's tasklets, so TSan would only make the interpreter slow.
if(FEEDLINE_SANITIZE)
  set_source_files_properties(${pim_source}/simulator/interpreter.cc DIRECTORY src PROPERTIES
                              COMPILE_OPTIONS "-O2;-fno-sanitize=thread")
endif()

add_executable(feedline_pim_embed cmake/pim_embed.cc ${pim_source}/simulator/image.cc
               ${pim_source}/simulator/instruction.cc ${pim_source}/simulator/multiply_chains.cc
               src/core/error.cc src/core/message.cc)
target_include_directories(feedline_pim_embed PRIVATE include src)
target_link_libraries(feedline_pim_embed PRIVATE ${LIBRARY_fmt})
target_include_directories(feedline_pim_embed SYSTEM PRIVATE ${INCLUDE_fmt_format_h})
# This tool runs during the build, so it is compiled without sanitizers.
set_target_properties(feedline_pim_embed PROPERTIES COMPILE_OPTIONS -O1 LINK_OPTIONS "")

# A program links only string.c, so one that uses floating point or 64-bit division fails to link.
# NAME.debug.elf has the line numbers, for profiles.
function(compile_for_simulator source stem stack_bytes)
  set(link ${PIM_LLD} ${pim_link_flags} --defsym=fl_stack_bytes=${stack_bytes}
           ${stem}.o ${stem}.string.o)
  add_custom_command(
    OUTPUT ${stem}.elf
    BYPRODUCTS ${stem}.debug.elf
    COMMAND ${PIM_CLANG} ${pim_flags} ${pim_rv32_flags} -MD -MF ${stem}.d -MT ${stem}.elf
            -c ${source} -o ${stem}.o
    COMMAND ${PIM_CLANG} ${pim_flags} ${pim_rv32_flags} -ffreestanding -c ${pim_sdk}/string.c
            -o ${stem}.string.o
    COMMAND ${link} -o ${stem}.debug.elf
    COMMAND ${link} --strip-debug -o ${stem}.elf
    DEPENDS ${source} ${pim_sdk}/string.c ${pim_sdk}/program.ld
    DEPFILE ${stem}.d
    VERBATIM)
endfunction()

function(compile_for_hardware source stem stack_bytes)
  list(TRANSFORM UPMEM_CHIP PREPEND -mcpu= OUTPUT_VARIABLE chip)
  add_custom_command(
    OUTPUT ${stem}.dpu
    COMMAND ${UPMEM_CLANG} ${pim_flags} ${chip} -DSTACK_SIZE_DEFAULT=${stack_bytes}
            -MD -MF ${stem}.dpu.d -MT ${stem}.dpu ${source} -o ${stem}.dpu
    DEPENDS ${source}
    DEPFILE ${stem}.dpu.d
    VERBATIM)
endfunction()

# add_dpu_programs(<target> <source>...): each source is one program, which the target embeds.
function(add_dpu_programs target)
  foreach(source IN LISTS ARGN)
    get_filename_component(name ${source} NAME_WE)
    set(stem ${pim_output}/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(STRINGS ${source} stack_line REGEX "^// FL_STACK_BYTES [0-9]+")
    string(REGEX MATCH "[0-9]+" stack_bytes "${stack_line} 1024")
    set(simulated -)
    set(hardware -)
    set(images "")
    if(pim_simulator)
      compile_for_simulator(${source} ${stem} ${stack_bytes})
      set(simulated ${stem}.elf)
      list(APPEND images ${simulated})
    endif()
    if(UPMEM_HOME)
      compile_for_hardware(${source} ${stem} ${stack_bytes})
      set(hardware ${stem}.dpu)
      list(APPEND images ${hardware})
    endif()
    add_custom_command(
      OUTPUT ${stem}.cc
      COMMAND feedline_pim_embed ${name} ${stem}.cc ${simulated} ${hardware}
      DEPENDS feedline_pim_embed ${images}
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
endfunction()

file(GLOB dpu_programs CONFIGURE_DEPENDS ${pim_source}/dpu/programs/*.c)
add_library(feedline_pim_programs OBJECT)
target_link_libraries(feedline_pim_programs PRIVATE feedline_options)
add_dpu_programs(feedline_pim_programs ${dpu_programs})

# The module's code. Tests and microbenchmarks of its internals link this beside feedline_engine.
add_library(feedline_pim_code INTERFACE)
target_sources(feedline_pim_code INTERFACE $<TARGET_OBJECTS:feedline_pim_host>
                                           $<TARGET_OBJECTS:feedline_pim_programs>)
if(UPMEM_HOME)
  target_link_libraries(feedline_pim_code INTERFACE ${UPMEM_LIBRARY})
endif()

# The module holds no copy of the engine, and calls it through a generated table instead.
add_custom_command(
  OUTPUT ${pim_output}/imports.stamp
  BYPRODUCTS ${pim_output}/engine_table.cc ${pim_output}/stubs.cc
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:feedline_pim_host>"
          -DOUTPUT=${pim_output} -P ${CMAKE_CURRENT_LIST_DIR}/pim_imports.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${pim_output}/imports.stamp
  DEPENDS feedline_pim_host $<TARGET_OBJECTS:feedline_pim_host> cmake/pim_imports.cmake
          cmake/pim_engine_table.cc.in cmake/pim_stubs.cc.in
  VERBATIM)
add_custom_target(feedline_pim_imports DEPENDS ${pim_output}/imports.stamp)

add_library(feedline_pim_engine_table OBJECT ${pim_output}/engine_table.cc)
target_link_libraries(feedline_pim_engine_table PRIVATE feedline_options)
# The table declares functions with the wrong types, which link-time optimization must not see.
target_compile_options(feedline_pim_engine_table PRIVATE -fno-lto)
add_dependencies(feedline_pim_engine_table feedline_pim_imports)
target_sources(feedline_engine INTERFACE $<TARGET_OBJECTS:feedline_pim_engine_table>)

# Each stub is a few instructions of assembly, which pim_stubs.cc.in has for these processors.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|aarch64")
  message(WARNING "The DPU back end needs an x86-64 or AArch64 processor. Building without it.")
  set(pim_simulator OFF)
  return()
endif()

add_library(feedline_pim MODULE ${pim_output}/stubs.cc)
target_link_libraries(feedline_pim PRIVATE feedline_pim_code feedline_options)
target_compile_options(feedline_pim PRIVATE -fno-lto)
file(CONFIGURE OUTPUT ${pim_output}/exports.map CONTENT "{ global: feedline_pim_bind; local: *; };\n")
target_link_options(feedline_pim PRIVATE LINKER:--as-needed
                    "LINKER:--version-script=${pim_output}/exports.map")
add_dependencies(feedline_pim feedline_pim_imports)
# Whatever links the engine gets the module built too, since the two must come from one build.
add_dependencies(feedline_engine feedline_pim)
