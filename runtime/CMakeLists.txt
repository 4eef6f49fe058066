# Shared, because loaded kernels find the process's one Halide runtime among its symbols.
add_library(weft_runtime SHARED)
add_library(Weft::runtime ALIAS weft_runtime)
weft_sources(weft_runtime . io cuda)
target_compile_options(weft_runtime PRIVATE $<$<CONFIG:Release>:-O2>)
target_include_directories(weft_runtime PUBLIC include)
target_link_libraries(weft_runtime PRIVATE PNG::PNG nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
