# weft_add_subject(<subject> [JOBS] FOLDERS <folder>... USES <library>...)
#
# One library a subject. Each may use only those that it links, so the dependencies form no cycle. JOBS marks one that
# passes functions to a Worker. The worker program takes all its objects, since nothing there refers to a job.
function(weft_add_subject subject)
  cmake_parse_arguments(PARSE_ARGV 1 ARG JOBS "" "FOLDERS;USES")
  add_library(weft_${subject} STATIC)
  weft_sources(weft_${subject} ${ARG_FOLDERS})
  target_include_directories(weft_${subject} PUBLIC include)
  target_link_libraries(weft_${subject} PUBLIC ${ARG_USES})
  if(NOT subject MATCHES "schedule|measure|passes|dispatch|graph_tools|catalog|compare|report")
    weft_use_halide(weft_${subject})
  endif()
  if(ARG_JOBS)
    target_link_libraries(weft-worker PRIVATE $<TARGET_OBJECTS:weft_${subject}> weft_${subject})
  endif()
endfunction()

# Hosts look for it relative to the runtime library.
add_executable(weft-worker)
weft_sources(weft-worker worker/program)
set_target_properties(weft-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:weft_runtime>/weft)

weft_add_subject(schedule FOLDERS kernel/schedule USES Weft::runtime)
weft_add_subject(algorithm FOLDERS kernel/algorithm USES weft_schedule)
weft_add_subject(tensor_core FOLDERS kernel/tensor_core kernel/tensor_core/* USES weft_algorithm ${CMAKE_DL_LIBS} Threads::Threads)
weft_add_subject(window FOLDERS kernel/window USES weft_algorithm)
weft_add_subject(apply FOLDERS kernel/apply USES weft_tensor_core weft_window)
weft_add_subject(lower FOLDERS kernel/lower kernel/lower/* USES weft_apply)
weft_add_subject(analysis FOLDERS kernel/analysis USES weft_lower)
weft_add_subject(autoschedule FOLDERS kernel/autoschedule USES weft_analysis)
weft_add_subject(jobs FOLDERS worker USES weft_algorithm ${CMAKE_DL_LIBS})
target_link_libraries(weft_jobs PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(compile JOBS FOLDERS kernel/compile USES weft_lower weft_jobs)
weft_add_subject(measure FOLDERS tools/measure USES weft_compile)
weft_add_subject(export JOBS FOLDERS tools/export USES weft_measure)
weft_add_subject(catalog FOLDERS tools/catalog USES weft_export weft_autoschedule)
weft_add_subject(explain JOBS FOLDERS tools/explain USES weft_catalog)
weft_add_subject(check JOBS FOLDERS tools/check USES weft_explain)
weft_add_subject(tune JOBS FOLDERS tools/tune USES weft_check ${CMAKE_DL_LIBS})
target_link_libraries(weft_tune PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(graph FOLDERS graph/ir graph/ops USES weft_algorithm)
target_link_libraries(weft_graph PRIVATE nlohmann_json::nlohmann_json)
weft_add_subject(passes FOLDERS graph/passes USES weft_graph)
weft_add_subject(fusion FOLDERS graph/partition graph/codegen graph/migration USES weft_passes weft_compile weft_autoschedule)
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
# A library of the worker's own cannot depend on it. Every program that compiles links this one, directly or in Weft::dsl.
add_dependencies(weft_dispatch weft-worker)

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

# Gives a library the constant weft::<name>, a hash of the files that match the patterns.
function(weft_hash_sources library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${name}.cpp -DNAME=${name} "-DSOURCES=${sources}" -DHALIDE_VERSION=${Halide_VERSION}
            -P ${PROJECT_SOURCE_DIR}/cmake/HashSources.cmake
    DEPENDS ${sources} ${PROJECT_SOURCE_DIR}/cmake/HashSources.cmake
    COMMENT "Hashing the sources for ${name}"
    VERBATIM)
  target_sources(${library} PRIVATE ${name}.cpp)
  set_source_files_properties(${name}.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()

set(runtime ${PROJECT_SOURCE_DIR}/runtime)
# The rules write a schedule's text, which a kernel's key holds itself.
set(compiler_sources kernel/algorithm/* kernel/apply/* kernel/compile/* kernel/lower/* kernel/schedule/* kernel/tensor_core/*
                     kernel/window/* worker/* ${runtime}/cuda/matrix_* ${runtime}/kernel/manifest.cpp ${runtime}/kernel/kernel_state.h)
weft_hash_sources(weft_compile compiler_version ${compiler_sources})
weft_hash_sources(weft_jobs worker_version ${compiler_sources} kernel/analysis/* kernel/autoschedule/outline.h tools/* include/* ${runtime}/include/*)
