# Most of a build under sanitizers is spent compiling code that the tests then barely run. So only
# the layers that touch pixels get -O1. The option is set on whole targets, because CMake leaves a
# source file that has options of its own out of the unity build.
function(choose_optimization_for_sanitizers target)
  if(NOT target MATCHES "^feedline_(backends|codecs|core|plan)$")
    target_compile_options(${target} PRIVATE -Og)
  endif()
endfunction()

if(FEEDLINE_SANITIZE)
  add_compile_options(-fsanitize=${FEEDLINE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS ${relative_file_macro})
  add_link_options(-fsanitize=${FEEDLINE_SANITIZE})
endif()
if(FEEDLINE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
