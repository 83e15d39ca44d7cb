# Lists the engine's functions that the DPU module calls, and writes the two files that connect the
# module to them. src/executors/pim/engine_table.h explains why.
# usage: cmake -DNM=PROGRAM -DOBJECTS=FILES -DOUTPUT=FOLDER -P pim_imports.cmake

cmake_minimum_required(VERSION 3.22)

# find_symbols(<variable> <regex> <option of nm>...): lists the matches in nm's output.
function(find_symbols variable regex)
  execute_process(COMMAND ${NM} --no-sort ${ARGN} ${OBJECTS} OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "${regex}" matches "${listing}")
  set(${variable} "${matches}" PARENT_SCOPE)
endfunction()

function(reject symbol)
  message(FATAL_ERROR "The DPU module uses ${symbol}, which is data of the engine. "
                      "Reach it through a function in src/executors/pim/engine_state.h.")
endfunction()

# A variable in one of the engine's headers would silently exist twice.
find_symbols(variables "\n_Z(GV)?Z?N[KRO]*8feedline[^\n]*\\|\\.t?(bss|data)[^\n]*" --format=sysv)
list(FILTER variables EXCLUDE REGEX "^\n_Z[A-Z]*8feedline3pim|\\|\\.data\\.rel\\.ro")
foreach(variable IN LISTS variables)
  string(REGEX MATCH "[A-Za-z0-9_]+" symbol "${variable}")
  reject(${symbol})
endforeach()

find_symbols(defined " _Z[^\n]*8feedline[^\n]*" --defined-only --extern-only)
find_symbols(undefined " U [^\n]+" --undefined-only)
find_symbols(demangled " U [^\n]+" --undefined-only --demangle)
set(imports "")
foreach(symbol name IN ZIP_LISTS undefined demangled)
  string(SUBSTRING "${symbol}" 3 -1 symbol)
  string(SUBSTRING "${name}" 3 -1 name)
  if(NOT symbol MATCHES "8feedline" OR " ${symbol}" IN_LIST defined)
    continue()
  endif()
  if(NOT name MATCHES "\\)( const)?( &&?)?$")
    reject("${name}")
  endif()
  list(APPEND imports "X(${symbol})")
endforeach()
list(REMOVE_DUPLICATES imports)
list(JOIN imports " \\\n  " imports)

set(hashes "")
foreach(object IN LISTS OBJECTS)
  file(SHA256 ${object} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 build_id "${hashes}")

foreach(file engine_table stubs)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/pim_${file}.cc.in ${OUTPUT}/${file}.cc @ONLY)
endforeach()
