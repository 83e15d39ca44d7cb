# The extension feedline._core, with the engine linked in.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cc)
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOSTRIP NB_DOMAIN feedline
                    ${binding_sources})
target_link_libraries(_core PRIVATE feedline_engine)
target_compile_definitions(_core PRIVATE FEEDLINE_VERSION="${PROJECT_VERSION}")
compile_by_folder(_core ${binding_sources})
# It exports one symbol, so that nothing clashes with a framework's copy of the same library.
target_link_options(_core PRIVATE
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/bindings/exports.map")
install(TARGETS _core LIBRARY DESTINATION feedline COMPONENT python)
if(TARGET feedline_pim)
  install(TARGETS feedline_pim LIBRARY DESTINATION feedline COMPONENT python)
endif()
if(cuda_module)
  install(TARGETS feedline_cuda LIBRARY DESTINATION feedline COMPONENT python)
endif()
