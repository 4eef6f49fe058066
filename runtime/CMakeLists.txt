# Halide's runtime, for the baseline of this architecture so that it runs anywhere. It always holds the profiler.
# Its symbols are weak, and our sources replace those for errors, memory and the CUDA context.
set(halide_runtime ${CMAKE_CURRENT_BINARY_DIR}/halide_runtime${CMAKE_CXX_OUTPUT_EXTENSION})
add_custom_command(
  OUTPUT ${halide_runtime}
  COMMAND Halide::GenRT -r halide_runtime -o . -e object target=${Halide_CMAKE_TARGET}-cuda-opencl-large_buffers
  DEPENDS Halide::GenRT
  VERBATIM)

# Shared, because loaded kernels find the process's one Halide runtime among its symbols.
add_library(weft_runtime SHARED ${halide_runtime})
add_library(Weft::runtime ALIAS weft_runtime)
weft_sources(weft_runtime . io cuda)
target_compile_options(weft_runtime PRIVATE $<$<CONFIG:Release>:-O2>)
target_compile_features(weft_runtime INTERFACE cxx_std_20)
target_include_directories(weft_runtime PUBLIC include PRIVATE ${WEFT_XXHASH_INCLUDE})
target_link_libraries(weft_runtime PUBLIC Halide::Runtime
                      PRIVATE PNG::PNG nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# Its threads and its callbacks in the CUDA driver outlive any dlclose.
target_link_options(weft_runtime PRIVATE LINKER:-z,nodelete)
