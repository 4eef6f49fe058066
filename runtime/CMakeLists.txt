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
weft_sources(weft_runtime support tensor io kernel program cache host cuda bundle)
target_compile_options(weft_runtime PRIVATE $<$<CONFIG:Release>:-O2>)
target_compile_features(weft_runtime INTERFACE cxx_std_20)
target_include_directories(weft_runtime PUBLIC include PRIVATE ${WEFT_XXHASH_INCLUDE})
set_source_files_properties(support/encoding.cpp PROPERTIES INCLUDE_DIRECTORIES ${WEFT_UTFCPP_INCLUDE})
target_link_libraries(weft_runtime PUBLIC Halide::Runtime
                      PRIVATE JPEG::JPEG PNG::PNG nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# Its threads and its callbacks in the CUDA driver outlive any dlclose.
target_link_options(weft_runtime PRIVATE LINKER:-z,nodelete)

# What `weft compile` links into each bundle: the runtime without its files, and what that needs of fmt and of the C++
# library. It is one object, so that all its names can be made private.
add_library(weft_bundle_objects OBJECT)
weft_sources(weft_bundle_objects bundle/embedded)
target_include_directories(weft_bundle_objects PRIVATE include)
target_link_libraries(weft_bundle_objects PRIVATE Halide::Runtime)
set_source_files_properties(
  bundle/embedded/formatting.cpp PROPERTIES COMPILE_OPTIONS
  "-fno-inline;-ffunction-sections;$<IF:$<CXX_COMPILER_ID:GNU>,-fkeep-inline-functions,-femit-all-decls>")
set(bundle_objects $<TARGET_OBJECTS:weft_bundle_objects> ${halide_runtime}
    "$<FILTER:$<TARGET_OBJECTS:weft_runtime>,EXCLUDE,/(support/(command|descendants|progress|spawn)|io/(checkpoint|elements|formats|npy|outputs|picture_file|(jpeg|png)_[a-z]+|safetensors)|cache/[a-z_]+|kernel/profile|bundle/load_bundle)\\.cpp\\.o$>")
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/lib/weft/bundle.o
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/lib/weft
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -Wl,--force-group-allocation,--strip-debug -o ${PROJECT_BINARY_DIR}/lib/weft/bundle.o
          "${bundle_objects}" -l:libstdc++.a
  DEPENDS weft_bundle_objects weft_runtime $<TARGET_OBJECTS:weft_bundle_objects>
  COMMENT "Linking the bundles' runtime"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(weft_bundle_support ALL DEPENDS ${PROJECT_BINARY_DIR}/lib/weft/bundle.o)
