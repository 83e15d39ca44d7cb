# Finds the system's libraries, and never downloads any.

set(missing "")
add_library(feedline_dependencies INTERFACE)

# need(<header> [<library>...]): with no library, only the header is used.
function(need header)
  string(MAKE_C_IDENTIFIER "${header}" name)
  find_path(INCLUDE_${name} ${header})
  if(INCLUDE_${name})
    target_include_directories(feedline_dependencies SYSTEM INTERFACE ${INCLUDE_${name}})
  else()
    list(APPEND missing ${header})
  endif()
  foreach(library IN LISTS ARGN)
    find_library(LIBRARY_${library} ${library})
    if(LIBRARY_${library})
      target_link_libraries(feedline_dependencies INTERFACE ${LIBRARY_${library}})
    else()
      list(APPEND missing lib${library})
    endif()
  endforeach()
  set(missing ${missing} PARENT_SCOPE)
endfunction()

need(Random123/philox.h)
need(avif/avif.h) # Loaded at run time: see src/codecs/image/avif.cc.
need(bzlib.h bz2)
need(curl/curl.h) # Loaded at run time: see src/io/http/libcurl.h.
need(fmt/format.h fmt)
need(gif_lib.h gif)
need(hwy/highway.h hwy)
need(isa-l/crc.h isal)
need(jpeglib.h jpeg)
need(lzma.h lzma)
need(mpg123.h mpg123)
need(nlohmann/json.hpp)
need(protozero/pbf_reader.hpp)
need(simdjson.h simdjson)
need(sndfile.h sndfile)
need(spng.h spng)
need(tiffio.h) # Loaded at run time: see src/codecs/image/libtiff.h.
need(webp/demux.h webpdemux webp)
need(xxhash.h xxhash)
need(zlib.h z)
need(zstd.h zstd)

if(missing)
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/debian-packages.txt packages REGEX "^[a-z]")
  list(JOIN packages " " packages)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "feedline cannot find ${missing}. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${packages}\n")
endif()

find_package(Threads REQUIRED)
target_link_libraries(feedline_dependencies INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# The kernels use vectors of 128 or 256 bits, except those that include core/with_avx512.h.
# The fallback is Highway's emulation of 128 bits, which the tests hold to the reference too.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(unused_targets "(HWY_AVX2-1)")
else()
  set(unused_targets "(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
endif()
target_compile_definitions(feedline_dependencies INTERFACE HWY_BROKEN_EMU128=0
                           "HWY_DISABLED_TARGETS=${unused_targets}")
