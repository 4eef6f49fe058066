add_library(weft_llama_layer STATIC llama_layer.cpp)
target_link_libraries(weft_llama_layer PUBLIC weft_graph PRIVATE weft_options)

add_executable(weft-llama-layer main.cpp)
target_link_libraries(weft-llama-layer PRIVATE weft_llama_layer weft_options)
