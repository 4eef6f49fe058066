# weft_add_subject(<subject> FOLDERS <folder>... USES <library>...)
#
# One library a subject. Each may use only those that it links, so the dependencies form no cycle.
function(weft_add_subject subject)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "FOLDERS;USES")
  add_library(weft_${subject} STATIC)
  weft_sources(weft_${subject} ${ARG_FOLDERS})
  target_include_directories(weft_${subject} PUBLIC include)
  target_link_libraries(weft_${subject} PUBLIC ${ARG_USES})
  if(NOT subject MATCHES "schedule|measure|passes|dispatch|graph_tools|catalog|compare|report")
    weft_use_halide(weft_${subject})
  endif()
endfunction()

weft_add_subject(schedule FOLDERS kernel/schedule USES Weft::runtime)
weft_add_subject(algorithm FOLDERS kernel/algorithm USES weft_schedule)
weft_add_subject(tensor_core FOLDERS kernel/tensor_core kernel/tensor_core/* USES weft_algorithm ${CMAKE_DL_LIBS} Threads::Threads)
weft_add_subject(apply FOLDERS kernel/apply USES weft_tensor_core)
weft_add_subject(lower FOLDERS kernel/lower kernel/lower/* USES weft_apply)
weft_add_subject(compile FOLDERS kernel/compile USES weft_lower)
target_link_libraries(weft_compile PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(measure FOLDERS tools/measure USES weft_compile)
weft_add_subject(export FOLDERS tools/export USES weft_measure)
weft_add_subject(catalog FOLDERS tools/catalog USES weft_export)
weft_add_subject(explain FOLDERS tools/explain USES weft_catalog)
target_link_libraries(weft_explain PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(check FOLDERS tools/check USES weft_catalog)
target_link_libraries(weft_check PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(tune FOLDERS tools/tune tools/tune/rules USES weft_explain ${CMAKE_DL_LIBS})
target_link_libraries(weft_tune PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(graph FOLDERS graph/ir graph/ops USES weft_algorithm)
target_link_libraries(weft_graph PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(passes FOLDERS graph/passes USES weft_graph weft_fusion)
weft_add_subject(fusion FOLDERS graph/partition graph/codegen graph/migration USES weft_passes weft_compile)
weft_add_subject(dispatch FOLDERS graph/dispatch USES weft_fusion weft_passes weft_tune)
weft_add_subject(graph_tools FOLDERS tools/graph USES weft_dispatch weft_catalog)
weft_add_subject(bundle FOLDERS tools/bundle USES weft_graph_tools)
target_link_libraries(weft_bundle PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(weft_bundle weft_bundle_support)
weft_add_subject(compare FOLDERS tools/compare USES weft_explain)
weft_add_subject(report FOLDERS tools/report USES weft_compare weft_check weft_tune weft_bundle)
target_link_libraries(weft_report PRIVATE nlohmann_json::nlohmann_json)
# These only call the other libraries and format text, so optimising them would cost time to build and save none.
foreach(subject IN ITEMS catalog graph_tools compare report)
  target_compile_options(weft_${subject} PRIVATE -O0)
endforeach()

add_library(weft_dsl INTERFACE)
add_library(Weft::dsl ALIAS weft_dsl)
target_link_libraries(weft_dsl INTERFACE weft_dispatch weft_report)

# weft_embed(<subject> <name> <pattern>...)
#
# Builds files into a subject's library, as the span weft::<subject>::<name>.
function(weft_embed subject name)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${name}.cpp -DSUBJECT=${subject} -DNAME=${name} "-DSOURCES=${files}"
            -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
    COMMENT "Embedding ${name}"
    VERBATIM)
  target_sources(weft_${subject} PRIVATE ${name}.cpp)
  set_source_files_properties(${name}.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()

weft_embed(fusion fixed_schedules graph/codegen/schedules/*.sched)
weft_embed(tensor_core kernel_headers kernel/tensor_core/kernels/*.cuh ${PROJECT_SOURCE_DIR}/runtime/cuda/matrix_arguments.h)
set_source_files_properties(kernel/tensor_core/emit/nvrtc.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(kernel/tensor_core/emit/nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS
                            WEFT_NVRTC_LIBRARY="$<$<BOOL:${WEFT_NVRTC_LIBRARY}>:${WEFT_NVRTC_LIBRARY}>")

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/cuda/matrix_* kernel/*)
list(APPEND compiler_sources ${PROJECT_SOURCE_DIR}/runtime/kernel/manifest.cpp ${PROJECT_SOURCE_DIR}/runtime/kernel/kernel_state.h)
add_custom_command(
  OUTPUT version.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=version.cpp "-DSOURCES=${compiler_sources}" -DHALIDE_VERSION=${Halide_VERSION}
          -P ${PROJECT_SOURCE_DIR}/cmake/HashSources.cmake
  DEPENDS ${compiler_sources} ${PROJECT_SOURCE_DIR}/cmake/HashSources.cmake
  COMMENT "Hashing the compiler's sources"
  VERBATIM)
target_sources(weft_compile PRIVATE version.cpp)
set_source_files_properties(version.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
