# What every target of ours shares: warnings, includes by path from the root, and fmt.
add_library(weft_options INTERFACE)
target_compile_options(weft_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
target_include_directories(weft_options INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_options INTERFACE fmt::fmt)

# Adds every .cpp file in the given folders (relative to the current one) to a target.
function(weft_sources target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  target_link_libraries(${target} PRIVATE weft_options)
endfunction()
