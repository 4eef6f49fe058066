find_package(doctest REQUIRED)

add_library(weft_test_support STATIC)
weft_sources(weft_test_support support)
target_link_libraries(weft_test_support PUBLIC doctest::doctest Weft::runtime)

# References, guard pages and the shipped schedules, for the tests that compile kernels.
add_library(weft_test_kernel_support STATIC)
weft_sources(weft_test_kernel_support support/kernels)
target_compile_options(weft_test_kernel_support PRIVATE -O1 -ffp-contract=off)
target_link_libraries(weft_test_kernel_support PUBLIC doctest::doctest weft_command)

# Objects, since nothing refers to a generator.
add_library(weft_test_generators OBJECT)
weft_sources(weft_test_generators support/generators)
weft_use_halide(weft_test_generators)

add_library(weft_test_products OBJECT)
weft_sources(weft_test_products support/products)
target_sources(weft_test_products PRIVATE ${PROJECT_SOURCE_DIR}/apps/examples/local_attention/local_attention.cpp)
weft_use_halide(weft_test_products)

# Every scalar operation, and what it must give.
add_library(weft_test_operations OBJECT)
weft_sources(weft_test_operations support/operations)
target_link_libraries(weft_test_operations PUBLIC doctest::doctest weft_dispatch)
weft_use_halide(weft_test_operations)

set(skip_status 77)

# weft_add_tests(<folder> [<library>...] [SUITES <suite>...])
#
# One program for each folder of tests. Each doctest suite named is a test of its own, so that ctest can run them side
# by side, and those whose names start with "full" get that label.
function(weft_add_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" SUITES)
  add_executable(weft_${folder}_tests)
  weft_sources(weft_${folder}_tests ${folder})
  target_compile_options(weft_${folder}_tests PRIVATE -O0)
  target_compile_definitions(weft_${folder}_tests PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(weft_${folder}_tests PRIVATE weft_test_support ${ARG_UNPARSED_ARGUMENTS})
  list(JOIN ARG_SUITES "," suites)
  add_test(NAME ${folder} COMMAND weft_${folder}_tests --test-suite-exclude=${suites})
  set(tests ${folder})
  foreach(suite IN LISTS ARG_SUITES)
    add_test(NAME ${folder}.${suite} COMMAND weft_${folder}_tests --test-suite=${suite})
    list(APPEND tests ${folder}.${suite})
    if(suite MATCHES "^full")
      set_tests_properties(${folder}.${suite} PROPERTIES LABELS full)
    endif()
  endforeach()
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
                       SKIP_RETURN_CODE ${skip_status} FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

weft_add_tests(io PNG::PNG)
weft_add_tests(runtime)
# Like a compiled kernel, it leaves Halide's runtime and libm for the loader to find.
add_library(weft_test_kernels MODULE runtime/kernels.c)
target_link_libraries(weft_test_kernels PRIVATE Halide::Runtime)
target_compile_definitions(weft_runtime_tests PRIVATE WEFT_TEST_KERNELS="$<TARGET_FILE:weft_test_kernels>")
add_dependencies(weft_runtime_tests weft_test_kernels)
weft_add_tests(schedule weft_schedule)

weft_add_tests(dsl weft_test_kernel_support weft_generators weft_test_generators SUITES answers diagnostics full)
weft_use_halide(weft_dsl_tests)
target_compile_options(weft_dsl_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)  # The precompiled header needs both.
weft_add_tests(pipelines weft_test_kernel_support weft_generators SUITES images products opencl cuda full)
weft_add_tests(explain weft_test_kernel_support weft_generators weft_test_generators SUITES full)
weft_add_tests(check weft_test_kernel_support weft_generators weft_test_generators SUITES fuzz full)
weft_add_tests(export weft_test_kernel_support weft_generators nlohmann_json::nlohmann_json SUITES full)
target_sources(weft_export_tests PRIVATE cli/command.cpp)
add_dependencies(weft_export_tests weft)
weft_add_tests(tensor_core weft_test_kernel_support weft_generators weft_test_products SUITES shipped full)
weft_add_tests(attention weft_test_kernel_support weft_generators SUITES cpu opencl variants full)
weft_add_tests(operations weft_test_operations SUITES opencl full)
foreach(folder IN ITEMS explain check export tensor_core attention operations)
  weft_use_halide(weft_${folder}_tests)
  target_compile_options(weft_${folder}_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
endforeach()
weft_add_tests(gpu weft_test_kernel_support weft_generators SUITES large)
target_compile_definitions(weft_gpu_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})
weft_add_tests(gpu_operations weft_test_operations)
target_sources(weft_gpu_operations_tests PRIVATE gpu/main.cpp)
target_compile_definitions(weft_gpu_operations_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})

# The tensor-core kernels run on the GPU if there is one, and in any case on an emulator that stands in for the driver
# and for NVRTC.
add_library(weft_emulator SHARED)
weft_sources(weft_emulator emulator)
target_link_libraries(weft_emulator PRIVATE weft_compile)
target_compile_options(weft_emulator PRIVATE -O2)
target_compile_definitions(weft_emulator PRIVATE WEFT_CXX="${CMAKE_CXX_COMPILER}" WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           WEFT_EMULATOR="$<TARGET_FILE:weft_emulator>")
set_target_properties(weft_emulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/emulator)
weft_add_tests(gpu_tensor_core weft_test_kernel_support weft_test_operations weft_generators weft_test_products
               SUITES schedules pipelines attention device full)
weft_use_halide(weft_gpu_tensor_core_tests)
target_compile_options(weft_gpu_tensor_core_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
target_sources(weft_gpu_tensor_core_tests PRIVATE gpu/main.cpp)
target_compile_definitions(weft_gpu_tensor_core_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})

function(add_emulated_test name program suite)
  add_dependencies(${program} weft_emulator)
  add_test(NAME emulated.${name} COMMAND ${program} --test-suite=${suite})
  set_tests_properties(
    emulated.${name} PROPERTIES LABELS ${suite} FAIL_REGULAR_EXPRESSION "test cases: +0 " ENVIRONMENT
    "WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/emulator/cache;LD_LIBRARY_PATH=$<TARGET_FILE_DIR:weft_emulator>;WEFT_NVRTC=$<TARGET_FILE:weft_emulator>")
endfunction()

foreach(suite IN ITEMS schedules pipelines attention full)
  add_emulated_test(${suite} weft_gpu_tensor_core_tests ${suite})
endforeach()

# The emulator also acts as other GPUs and drivers. There it checks launches of real device code, and runs none.
weft_add_tests(driver weft_test_kernel_support weft_generators ${CMAKE_DL_LIBS} SUITES cards sizes full)
add_dependencies(weft_driver_tests weft_emulator)
target_compile_definitions(weft_driver_tests PRIVATE WEFT_EMULATOR="$<TARGET_FILE:weft_emulator>")

# Seeded random graphs, and their inputs.
add_library(weft_test_graphs STATIC)
weft_sources(weft_test_graphs support/graphs)
target_link_libraries(weft_test_graphs PUBLIC doctest::doctest weft_graph)
weft_add_tests(graph weft_graph Threads::Threads)
set(WEFT_TORCH_PYTHON python3 CACHE STRING "A Python with PyTorch, against which the graph interpreter is checked")
add_executable(weft_graph_interpret)
weft_sources(weft_graph_interpret graph/driver)
target_link_libraries(weft_graph_interpret PRIVATE weft_graph)
add_test(NAME graph.torch COMMAND ${WEFT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/graph/check_against_torch.py
                                  $<TARGET_FILE:weft_graph_interpret>)
set_tests_properties(graph.torch PROPERTIES LABELS full SKIP_RETURN_CODE ${skip_status})
weft_add_tests(passes weft_test_graphs weft_passes weft_measure weft_llama_layer)
# A graph for each path through the planner, checked against the interpreter.
add_library(weft_test_fusion STATIC)
weft_sources(weft_test_fusion support/fusion)
target_compile_options(weft_test_fusion PRIVATE -O0)
target_link_libraries(weft_test_fusion PUBLIC weft_test_graphs weft_dispatch weft_measure weft_llama_layer)
weft_add_tests(fusion weft_test_fusion SUITES cpu opencl cuda full)
weft_add_tests(gpu_graph weft_test_fusion SUITES tensor_cores)
target_sources(weft_gpu_graph_tests PRIVATE gpu/main.cpp dispatch/support.cpp)
add_emulated_test(graphs weft_gpu_graph_tests tensor_cores)
target_compile_definitions(weft_gpu_graph_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})
weft_add_tests(dispatch weft_test_graphs weft_dispatch weft_measure)

weft_add_tests(stages weft_test_kernel_support weft_generators weft_llama_layer SUITES cpu opencl layer full)
target_sources(weft_stages_tests PRIVATE cli/command.cpp)
add_dependencies(weft_stages_tests weft-layer)

weft_add_tests(tune weft_test_kernel_support weft_generators SUITES command full)
weft_use_halide(weft_tune_tests)
target_compile_options(weft_tune_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
target_sources(weft_tune_tests PRIVATE cli/command.cpp)
set_target_properties(weft_tune_tests PROPERTIES ENABLE_EXPORTS ON)  # Its kernels call a function of its own.
add_dependencies(weft_tune_tests weft)

weft_add_tests(cli weft_test_kernel_support nlohmann_json::nlohmann_json)
add_dependencies(weft_cli_tests weft weft-layer weft-sharpen weft-llama-layer)
target_compile_definitions(weft_cli_tests PRIVATE WEFT_SHARPEN_GENERATOR="$<TARGET_FILE:sharpen_generator>")

weft_add_tests(bundle weft_test_kernel_support SUITES full)
target_sources(weft_bundle_tests PRIVATE cli/command.cpp)
target_compile_definitions(weft_bundle_tests PRIVATE WEFT_TORCH_PYTHON="${WEFT_TORCH_PYTHON}")
add_dependencies(weft_bundle_tests weft)

weft_add_tests(formats weft_schedule SUITES full full_growth)
target_sources(weft_formats_tests PRIVATE cli/command.cpp)
add_dependencies(weft_formats_tests weft)
# It links only what the manual tells users to link.
add_executable(weft_released_program formats/released_program/main.cpp)
target_link_libraries(weft_released_program PRIVATE Weft::dsl Weft::generators)
add_test(NAME formats.released_program
         COMMAND weft_released_program ${PROJECT_SOURCE_DIR}/apps/data/coffee.png ${PROJECT_SOURCE_DIR}/schedules
                 ${CMAKE_CURRENT_BINARY_DIR}/released_program)
set_tests_properties(formats.released_program PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

if(TARGET weft-llama)
  weft_add_tests(llama weft_llama nlohmann_json::nlohmann_json SUITES command full full_growth)
  target_sources(weft_llama_tests PRIVATE cli/command.cpp)
  set_source_files_properties(llama/reference.cpp PROPERTIES COMPILE_OPTIONS -O2)
  add_dependencies(weft_llama_tests weft-llama)
  add_dependencies(weft_cli_tests weft-llama)
  set_source_files_properties(cli/help_test.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_LLAMA)
  add_executable(weft_llama_tokenize)
  weft_sources(weft_llama_tokenize llama/driver)
  target_link_libraries(weft_llama_tokenize PRIVATE weft_llama)
  add_test(NAME llama.transformers COMMAND ${WEFT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/llama/check_against_transformers.py
                                           $<TARGET_FILE_DIR:weft-llama>)
  set_tests_properties(llama.transformers PROPERTIES LABELS full SKIP_RETURN_CODE ${skip_status}
                       ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endif()

add_subdirectory(package)
add_subdirectory(fuzz)
