# Every target here and below sees only the public headers and those of apps/.
set(WEFT_IS_APP ON)

add_executable(weft)
weft_sources(weft weft)
target_link_libraries(weft PRIVATE Weft::dsl weft_generators weft_options CLI11::CLI11)
target_compile_options(weft PRIVATE -O0)
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

# The shipped schedules are looked for relative to the runtime library. A link keeps edits to them free of any build.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/weft)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/schedules ${PROJECT_BINARY_DIR}/share/weft/schedules SYMBOLIC)

add_library(weft_generator_main STATIC)
add_library(Weft::generator_main ALIAS weft_generator_main)
weft_sources(weft_generator_main generator_main)
target_link_libraries(weft_generator_main PUBLIC Weft::dsl)
target_compile_features(weft_generator_main PUBLIC cxx_std_20)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples/sharpen)
  add_subdirectory(examples/llama_layer)
  add_subdirectory(layer)
  add_subdirectory(llama)
endif()
