add_executable(weft-layer)
weft_sources(weft-layer .)
target_compile_options(weft-layer PRIVATE -O0)
target_link_libraries(weft-layer PRIVATE Weft::dsl weft_generators weft_llama_layer CLI11::CLI11
                      nlohmann_json::nlohmann_json)
