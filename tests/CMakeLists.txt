find_package(doctest REQUIRED)

add_library(weft_test_support STATIC)
weft_sources(weft_test_support support)
target_link_libraries(weft_test_support PUBLIC doctest::doctest Weft::runtime)

# One program for each folder of tests.
function(weft_add_tests folder)
  add_executable(weft_${folder}_tests)
  weft_sources(weft_${folder}_tests ${folder})
  target_compile_options(weft_${folder}_tests PRIVATE -O0)
  target_compile_definitions(weft_${folder}_tests PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(weft_${folder}_tests PRIVATE weft_test_support ${ARGN})
  add_test(NAME ${folder} COMMAND weft_${folder}_tests)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

weft_add_tests(io PNG::PNG)
weft_add_tests(runtime)
# Like a compiled kernel, it leaves Halide's runtime and libm for the loader to find.
add_library(weft_test_kernels MODULE runtime/kernels.c)
target_link_libraries(weft_test_kernels PRIVATE Halide::Runtime)
target_compile_definitions(weft_runtime_tests PRIVATE WEFT_TEST_KERNELS="$<TARGET_FILE:weft_test_kernels>")
add_dependencies(weft_runtime_tests weft_test_kernels)
weft_add_tests(schedule weft_schedule)
