enable_language(C)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_test_program(feedline_pim_tests ${test_sources} ../pim_support.cc)
file(GLOB test_programs CONFIGURE_DEPENDS programs/*.c)
add_dpu_programs(feedline_pim_tests ${test_programs})

file(GLOB validation_programs CONFIGURE_DEPENDS ${pim_source}/dpu/validation/*.c)
add_library(feedline_pim_validation OBJECT)
target_link_libraries(feedline_pim_validation PRIVATE feedline_options)
add_dpu_programs(feedline_pim_validation ${validation_programs})
target_link_libraries(feedline_pim_tests PRIVATE feedline_pim_code feedline_pim_validation)

find_llvm_program(PIM_SYMBOLIZER llvm-symbolizer)
target_compile_definitions(feedline_pim_tests PRIVATE FEEDLINE_PIM_OUTPUT="${pim_output}"
                           FEEDLINE_SYMBOLIZER="${PIM_SYMBOLIZER}")
set_target_properties(feedline_pim_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/tests/cpp)
# Loaders in these tests load the module, which the engine looks for beside the program.
file(CREATE_LINK ../../libfeedline_pim.so ${PROJECT_BINARY_DIR}/tests/cpp/libfeedline_pim.so SYMBOLIC)

# The programs' native builds. Each is a library, so it has its own `main` and fresh variables on
# every load.
target_link_options(feedline_pim_tests PRIVATE "LINKER:--export-dynamic-symbol=fl_native_service")
foreach(source IN LISTS dpu_programs test_programs)
  get_filename_component(name ${source} NAME_WE)
  add_library(native_${name} MODULE ${source})
  target_compile_options(native_${name} PRIVATE ${pim_flags} -g1 -DFL_NATIVE)
  target_include_directories(native_${name} SYSTEM PRIVATE ${pim_sdk})
  target_link_options(native_${name} PRIVATE "LINKER:-Bsymbolic")
  set_target_properties(native_${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${pim_output})
  add_dependencies(feedline_pim_tests native_${name})
endforeach()

set_source_files_properties(hardware_rank_test.cc PROPERTIES INCLUDE_DIRECTORIES
                            ${CMAKE_CURRENT_SOURCE_DIR}/stand_in)

# refuses(<variant of refused.c> <message>): the build's three steps must end with that message.
function(refuses variant message)
  set(steps ${PIM_CLANG} ${pim_flags} ${pim_rv32_flags} -D${variant}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/refused.c -o ${variant}.o
            && ${PIM_LLD} ${pim_link_flags} --defsym=fl_stack_bytes=1024 ${variant}.o -o ${variant}
            && $<TARGET_FILE:feedline_pim_embed> refused ${variant}.cc ${variant} -)
  list(JOIN steps "' '" steps)
  string(REPLACE "'&&'" "&&" steps "'${steps}'")
  add_test(NAME PimBuild.Refuses/${variant} COMMAND sh -c "${steps} || echo refused")
  set_tests_properties(PimBuild.Refuses/${variant} PROPERTIES PASS_REGULAR_EXPRESSION
                       "${message}.*refused\n$")
endfunction()

refuses(FLOAT "undefined symbol: __mulsf3")
refuses(HIGH_PRODUCT "high half of a product")
refuses(IRAM "3372 of IRAM's 3968")
refuses(WRAM "WRAM has 63488")
refuses(MUTEXES "57 mutexes")

# refuses_module(<file in bad_module>): listing its imports must fail, and name its variable.
function(refuses_module name)
  add_library(pim_${name} OBJECT bad_module/${name}.cc)
  target_link_libraries(pim_${name} PRIVATE feedline_options)
  add_dependencies(feedline_pim_tests pim_${name})
  add_test(NAME PimBuild.Refuses/${name}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJECTS=$<TARGET_OBJECTS:pim_${name}>
                   -DOUTPUT=${name} -P ${PROJECT_SOURCE_DIR}/cmake/pim_imports.cmake)
  set_tests_properties(PimBuild.Refuses/${name} PROPERTIES PASS_REGULAR_EXPRESSION
                       "The DPU module uses.*counter")
endfunction()

refuses_module(uses_engine_data)
refuses_module(copies_engine_data)
