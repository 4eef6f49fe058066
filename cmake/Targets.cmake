# What every target of ours shares: warnings, includes by path from the root, and fmt.
add_library(weft_options INTERFACE)
target_compile_options(weft_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
# The apps may use only public headers. In place of the root they get a folder that holds nothing but a link to apps/.
define_property(TARGET PROPERTY WEFT_IS_APP INITIALIZE_FROM_VARIABLE WEFT_IS_APP)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/apps_only)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/apps ${PROJECT_BINARY_DIR}/apps_only/apps SYMBOLIC)
set(is_app $<BOOL:$<TARGET_PROPERTY:WEFT_IS_APP>>)
target_include_directories(weft_options INTERFACE $<${is_app}:${PROJECT_BINARY_DIR}/apps_only>
                           $<$<NOT:${is_app}>:${PROJECT_SOURCE_DIR}>)
target_link_libraries(weft_options INTERFACE fmt::fmt)

# Adds every .cpp file in the given folders, which are relative to the current one and may hold wildcards, to a target.
function(weft_sources target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  target_link_libraries(${target} PRIVATE weft_options)
endfunction()

# Halide.h takes seconds to parse, so it is precompiled once for all targets.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/halide_pch.cpp CONTENT "")
add_library(weft_halide_pch OBJECT ${PROJECT_BINARY_DIR}/halide_pch.cpp)
target_link_libraries(weft_halide_pch PRIVATE weft_options Halide::Halide)
target_precompile_headers(weft_halide_pch PRIVATE <Halide.h> <fmt/format.h> <algorithm> <filesystem>)

function(weft_use_halide target)
  target_link_libraries(${target} PRIVATE Halide::Halide)
  target_precompile_headers(${target} REUSE_FROM weft_halide_pch)
endfunction()
