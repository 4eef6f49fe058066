# One library a subject. Each may use only those that it links, so the dependencies form no cycle.
function(weft_add_subject subject)
  add_library(weft_${subject} STATIC)
  weft_sources(weft_${subject} ${subject})
  target_include_directories(weft_${subject} PUBLIC include)
  target_link_libraries(weft_${subject} PUBLIC ${ARGN})
  if(NOT subject MATCHES "schedule|measure")
    weft_use_halide(weft_${subject})
  endif()
endfunction()

weft_add_subject(schedule Weft::runtime)
weft_add_subject(algorithm weft_schedule)
weft_add_subject(apply weft_algorithm)
weft_add_subject(lower weft_apply)
weft_add_subject(compile weft_lower)
weft_add_subject(measure weft_compile)
weft_add_subject(explain weft_measure)
target_link_libraries(weft_explain PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(check weft_measure)
weft_add_subject(export weft_measure)

add_library(weft_dsl INTERFACE)
add_library(Weft::dsl ALIAS weft_dsl)
target_link_libraries(weft_dsl INTERFACE weft_explain weft_check weft_export)

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS algorithm/* apply/* lower/* compile/* schedule/*)
list(APPEND compiler_sources ${PROJECT_SOURCE_DIR}/runtime/manifest.cpp ${PROJECT_SOURCE_DIR}/runtime/kernel_state.h)
add_custom_command(
  OUTPUT version.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=version.cpp "-DSOURCES=${compiler_sources}" -DHALIDE_VERSION=${Halide_VERSION}
          -P ${PROJECT_SOURCE_DIR}/cmake/HashSources.cmake
  DEPENDS ${compiler_sources} ${PROJECT_SOURCE_DIR}/cmake/HashSources.cmake
  COMMENT "Hashing the compiler's sources"
  VERBATIM)
target_sources(weft_compile PRIVATE version.cpp)
set_source_files_properties(version.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
