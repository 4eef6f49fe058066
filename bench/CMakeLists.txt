find_package(benchmark REQUIRED)

add_library(weft_bench_harness STATIC)
weft_sources(weft_bench_harness harness)
target_link_libraries(weft_bench_harness PUBLIC Weft::dsl PRIVATE benchmark::benchmark nlohmann_json::nlohmann_json)

# One program for each folder of benchmarks.
function(weft_add_bench folder)
  add_executable(weft_${folder}_bench)
  weft_sources(weft_${folder}_bench ${folder})
  target_link_libraries(weft_${folder}_bench PRIVATE weft_bench_harness weft_generators ${ARGN})
endfunction()

weft_add_bench(gpu)

weft_add_bench(graphs)
target_compile_definitions(weft_graphs_bench PRIVATE WEFT_PROGRAM="$<TARGET_FILE:weft>"
                           WEFT_BENCH_GRAPHS="${CMAKE_CURRENT_SOURCE_DIR}/graphs")
add_dependencies(weft_graphs_bench weft)

add_executable(weft_bandwidth_bench)
weft_sources(weft_bandwidth_bench bandwidth)
target_link_libraries(weft_bandwidth_bench PRIVATE Weft::runtime Threads::Threads)
target_compile_options(weft_bandwidth_bench PRIVATE -O2 -march=native)

weft_add_bench(generators CLI11::CLI11)
weft_use_halide(weft_generators_bench)
target_compile_options(weft_generators_bench PRIVATE -fPIC -O1)  # The precompiled header needs both.

# Debian keeps OpenCV's CMake package with all of its modules, and only two are needed.
find_path(WEFT_OPENCV_INCLUDE opencv2/imgproc.hpp PATH_SUFFIXES opencv4)
find_library(WEFT_OPENCV_CORE opencv_core)
find_library(WEFT_OPENCV_IMGPROC opencv_imgproc)
find_package(OpenBLAS CONFIG QUIET)
if(NOT WEFT_OPENCV_IMGPROC OR NOT OpenBLAS_LIBRARIES MATCHES "scipy_openblas")
  message(STATUS "Leaving out weft_cpu_bench, which needs OpenCV and the scipy-openblas32 wheel (set OpenBLAS_DIR)")
  return()
endif()

weft_add_bench(cpu OpenBLAS::OpenBLAS ${WEFT_OPENCV_CORE} ${WEFT_OPENCV_IMGPROC})
target_include_directories(weft_cpu_bench SYSTEM PRIVATE ${WEFT_OPENCV_INCLUDE})
target_compile_definitions(weft_cpu_bench PRIVATE WEFT_PROGRAM="$<TARGET_FILE:weft>")
add_dependencies(weft_cpu_bench weft)

# glibc offers libmvec's erff to the vectoriser only under -ffast-math.
set(epilogue_options -O3 -march=native -ffast-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND epilogue_options -mprefer-vector-width=512)
endif()
set_source_files_properties(cpu/epilogue.cpp PROPERTIES COMPILE_OPTIONS "${epilogue_options}")
