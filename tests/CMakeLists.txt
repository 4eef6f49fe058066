find_package(doctest REQUIRED)

add_library(weft_test_support STATIC)
weft_sources(weft_test_support support)
target_link_libraries(weft_test_support PUBLIC doctest::doctest Weft::runtime)

# References, guard pages and the shipped schedules, for the tests that compile kernels.
add_library(weft_test_kernel_support STATIC)
weft_sources(weft_test_kernel_support support/kernels)
target_compile_options(weft_test_kernel_support PRIVATE -O1 -ffp-contract=off)
target_link_libraries(weft_test_kernel_support PUBLIC doctest::doctest Weft::dsl)

# Objects, since nothing refers to a generator.
add_library(weft_test_generators OBJECT)
weft_sources(weft_test_generators support/generators)
weft_use_halide(weft_test_generators)

# Algorithms that crash or hang under some schedules. Nothing refers to it, so the linker must be told to keep it.
add_library(weft_test_hazards SHARED)
weft_sources(weft_test_hazards support/hazards)
weft_use_halide(weft_test_hazards)
target_link_options(weft_test_hazards INTERFACE LINKER:--no-as-needed)

add_library(weft_test_products OBJECT)
weft_sources(weft_test_products support/products)
target_sources(weft_test_products PRIVATE ${PROJECT_SOURCE_DIR}/apps/examples/local_attention/local_attention.cpp)
weft_use_halide(weft_test_products)

# Every scalar operation, and what it must give.
add_library(weft_test_operations OBJECT)
weft_sources(weft_test_operations support/operations)
target_link_libraries(weft_test_operations PUBLIC doctest::doctest weft_dispatch)
weft_use_halide(weft_test_operations)

# Running the built programs in a folder of their own.
add_library(weft_test_programs STATIC)
weft_sources(weft_test_programs support/programs)
target_compile_options(weft_test_programs PRIVATE -O0)
target_link_libraries(weft_test_programs PUBLIC doctest::doctest Weft::runtime)

set(skip_status 77)

# weft_add_tests(<name> <folder> [<library>...] [SUITES <suite>...])
#
# One program for each folder of tests. Each doctest suite named is a test of its own, so that ctest can run them side
# by side, and those whose names start with "full" get that label.
function(weft_add_tests name folder)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" SUITES)
  add_executable(weft_${name}_tests)
  weft_sources(weft_${name}_tests ${folder})
  target_compile_options(weft_${name}_tests PRIVATE -O0)
  target_compile_definitions(weft_${name}_tests PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(weft_${name}_tests PRIVATE weft_test_support ${ARG_UNPARSED_ARGUMENTS})
  list(JOIN ARG_SUITES "," suites)
  add_test(NAME ${name} COMMAND weft_${name}_tests --test-suite-exclude=${suites})
  set(tests ${name})
  foreach(suite IN LISTS ARG_SUITES)
    add_test(NAME ${name}.${suite} COMMAND weft_${name}_tests --test-suite=${suite})
    list(APPEND tests ${name}.${suite})
    if(suite MATCHES "^full")
      set_tests_properties(${name}.${suite} PROPERTIES LABELS full)
    endif()
  endforeach()
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
                       SKIP_RETURN_CODE ${skip_status} FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

weft_add_tests(io runtime/io JPEG::JPEG PNG::PNG)
weft_add_tests(runtime runtime)
# Like a compiled kernel, it leaves Halide's runtime and libm for the loader to find.
add_library(weft_test_kernels MODULE runtime/kernels.c)
target_link_libraries(weft_test_kernels PRIVATE Halide::Runtime)
target_compile_definitions(weft_runtime_tests PRIVATE WEFT_TEST_KERNELS="$<TARGET_FILE:weft_test_kernels>")
add_dependencies(weft_runtime_tests weft_test_kernels)
weft_add_tests(schedule kernel/schedule weft_schedule)

weft_add_tests(dsl kernel/compile weft_test_kernel_support weft_generators weft_test_generators SUITES answers diagnostics full)
weft_use_halide(weft_dsl_tests)
target_compile_options(weft_dsl_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)  # The precompiled header needs both.
weft_add_tests(pipelines generators/pipelines weft_test_kernel_support weft_generators SUITES images products opencl cuda full)
weft_add_tests(explain tools/explain weft_test_kernel_support weft_generators weft_test_generators SUITES full)
weft_add_tests(check tools/check weft_test_kernel_support weft_generators weft_test_generators SUITES fuzz full)
weft_add_tests(export tools/export weft_test_kernel_support weft_generators nlohmann_json::nlohmann_json SUITES full)
target_link_libraries(weft_export_tests PRIVATE weft_test_programs)
add_dependencies(weft_export_tests weft)
weft_add_tests(tensor_core kernel/tensor_core weft_test_kernel_support weft_generators weft_test_products SUITES shipped full)
# Sliding windows run on the GPU if there is one, and in any case on the emulator's warps.
add_library(weft_test_windows OBJECT)
weft_sources(weft_test_windows support/windows)
target_link_libraries(weft_test_windows PUBLIC weft_test_kernel_support)
weft_use_halide(weft_test_windows)
weft_add_tests(window kernel/window weft_test_windows weft_generators SUITES emulated full)
target_sources(weft_window_tests PRIVATE emulator/threads.cpp)
set_target_properties(weft_window_tests PROPERTIES ENABLE_EXPORTS ON)  # Its kernels call functions of its own.
weft_add_tests(attention generators/attention weft_test_kernel_support weft_generators SUITES cpu opencl variants full)
weft_add_tests(operations kernel/operations weft_test_operations SUITES opencl full)
weft_add_tests(worker worker Weft::dsl weft_generators weft_test_hazards ${CMAKE_DL_LIBS})
set_target_properties(weft_worker_tests PROPERTIES ENABLE_EXPORTS ON)  # Its kernels call a function of its own.
foreach(folder IN ITEMS worker explain check export tensor_core window attention operations)
  weft_use_halide(weft_${folder}_tests)
  target_compile_options(weft_${folder}_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
endforeach()
weft_add_tests(gpu gpu weft_test_kernel_support weft_generators weft_test_generators weft_test_hazards
               weft_test_windows SUITES windows large)
target_compile_definitions(weft_gpu_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})
weft_add_tests(gpu_operations gpu/operations weft_test_operations)
target_sources(weft_gpu_operations_tests PRIVATE gpu/main.cpp)
target_compile_definitions(weft_gpu_operations_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})

# The tensor-core kernels run on the GPU if there is one, and in any case on an emulator that stands in for the driver
# and for NVRTC.
add_library(weft_emulator SHARED)
weft_sources(weft_emulator emulator)
target_link_libraries(weft_emulator PRIVATE Weft::runtime)
target_compile_options(weft_emulator PRIVATE -O2)
target_compile_definitions(weft_emulator PRIVATE WEFT_CXX="${CMAKE_CXX_COMPILER}" WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           WEFT_EMULATOR="$<TARGET_FILE:weft_emulator>")
set_target_properties(weft_emulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/emulator)
weft_add_tests(gpu_tensor_core gpu/tensor_core weft_test_kernel_support weft_test_operations weft_generators weft_test_products
               SUITES schedules pipelines attention gathered low_precision device full)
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

foreach(suite IN ITEMS schedules pipelines attention gathered low_precision full)
  add_emulated_test(${suite} weft_gpu_tensor_core_tests ${suite})
endforeach()

# The emulator also acts as other GPUs and drivers. There it checks launches of real device code, and runs none.
weft_add_tests(driver runtime/driver weft_test_kernel_support weft_generators ${CMAKE_DL_LIBS} SUITES cards sizes full)
add_dependencies(weft_driver_tests weft_emulator)
target_compile_definitions(weft_driver_tests PRIVATE WEFT_EMULATOR="$<TARGET_FILE:weft_emulator>")

# Seeded random graphs, and their inputs.
add_library(weft_test_graphs STATIC)
weft_sources(weft_test_graphs support/graphs)
target_link_libraries(weft_test_graphs PUBLIC doctest::doctest weft_graph_tools)
weft_add_tests(graph graph/ir weft_graph Threads::Threads)
set(WEFT_TORCH_PYTHON python3 CACHE STRING "A Python with PyTorch, against which the graph interpreter is checked")
add_executable(weft_graph_interpret)
weft_sources(weft_graph_interpret graph/ir/driver)
target_link_libraries(weft_graph_interpret PRIVATE weft_graph)
add_test(NAME graph.torch COMMAND ${WEFT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/graph/ir/check_against_torch.py
                                  $<TARGET_FILE:weft_graph_interpret>)
set_tests_properties(graph.torch PROPERTIES LABELS full SKIP_RETURN_CODE ${skip_status})
weft_add_tests(passes graph/passes weft_test_graphs weft_passes weft_measure weft_llama_layer)
# A graph for each path through the planner, checked against the interpreter.
add_library(weft_test_fusion STATIC)
weft_sources(weft_test_fusion support/fusion)
target_compile_options(weft_test_fusion PRIVATE -O0)
target_link_libraries(weft_test_fusion PUBLIC weft_test_graphs weft_dispatch weft_measure weft_llama_layer)
# A program of its own, since it registers ops under all the built-in names for good.
weft_add_tests(ops graph/ops weft_test_fusion)
weft_use_halide(weft_ops_tests)
target_compile_options(weft_ops_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
weft_add_tests(fusion graph/codegen weft_test_fusion SUITES cpu opencl cuda full)
# Graphs with empty values and with generators as ops. These are objects, since nothing refers to a generator.
add_library(weft_test_steps OBJECT)
weft_sources(weft_test_steps support/steps)
target_link_libraries(weft_test_steps PUBLIC doctest::doctest weft_dispatch weft_measure)
weft_use_halide(weft_test_steps)
weft_add_tests(steps graph/steps weft_test_steps weft_bundle SUITES cpu opencl full)
weft_add_tests(gpu_graph gpu/graph weft_test_fusion weft_test_steps SUITES tensor_cores)
target_sources(weft_gpu_graph_tests PRIVATE gpu/main.cpp graph/dispatch/support.cpp)
add_emulated_test(graphs weft_gpu_graph_tests tensor_cores)
target_compile_definitions(weft_gpu_graph_tests PRIVATE WEFT_SKIP_STATUS=${skip_status})
weft_add_tests(dispatch graph/dispatch weft_test_fusion)

weft_add_tests(stages generators/stages weft_test_kernel_support weft_generators weft_llama_layer SUITES cpu opencl layer full)
target_link_libraries(weft_stages_tests PRIVATE weft_test_programs)
add_dependencies(weft_stages_tests weft-layer)

weft_add_tests(auto kernel/autoschedule weft_test_kernel_support weft_generators weft_test_generators SUITES opencl full)
weft_use_halide(weft_auto_tests)
target_compile_options(weft_auto_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
weft_add_tests(tune tools/tune weft_test_kernel_support weft_generators weft_test_hazards SUITES command jobs full)
weft_use_halide(weft_tune_tests)
target_compile_options(weft_tune_tests PRIVATE -fPIC $<$<CONFIG:Release>:-O1>)
target_link_libraries(weft_tune_tests PRIVATE weft_test_programs)
add_dependencies(weft_tune_tests weft)

weft_add_tests(api tools/api Weft::dsl weft_generators nlohmann_json::nlohmann_json)

weft_add_tests(cli apps/weft weft_test_programs weft_test_kernel_support nlohmann_json::nlohmann_json)
add_dependencies(weft_cli_tests weft weft-layer weft-sharpen weft-llama-layer)
target_compile_definitions(weft_cli_tests PRIVATE WEFT_SHARPEN_GENERATOR="$<TARGET_FILE:sharpen_generator>")

weft_add_tests(bundle tools/bundle weft_test_kernel_support SUITES full)
target_link_libraries(weft_bundle_tests PRIVATE weft_test_programs)
target_compile_definitions(weft_bundle_tests PRIVATE WEFT_TORCH_PYTHON="${WEFT_TORCH_PYTHON}")
add_dependencies(weft_bundle_tests weft)

weft_add_tests(formats formats weft_schedule SUITES full full_growth)
target_link_libraries(weft_formats_tests PRIVATE weft_test_programs)
add_dependencies(weft_formats_tests weft)
# It links only what the manual tells users to link.
add_executable(weft_released_program formats/released_program/main.cpp)
target_link_libraries(weft_released_program PRIVATE Weft::dsl Weft::generators)
add_test(NAME formats.released_program
         COMMAND weft_released_program ${PROJECT_SOURCE_DIR}/apps/data/coffee.png ${PROJECT_SOURCE_DIR}/schedules
                 ${CMAKE_CURRENT_BINARY_DIR}/released_program)
set_tests_properties(formats.released_program PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

if(TARGET weft-llama)
  weft_add_tests(llama apps/llama weft_llama nlohmann_json::nlohmann_json SUITES command full full_growth)
  target_link_libraries(weft_llama_tests PRIVATE weft_test_programs)
  set_source_files_properties(apps/llama/reference.cpp PROPERTIES COMPILE_OPTIONS -O2)
  add_dependencies(weft_llama_tests weft-llama)
  add_dependencies(weft_cli_tests weft-llama)
  set_source_files_properties(apps/weft/help_test.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_LLAMA)
  add_executable(weft_llama_tokenize)
  weft_sources(weft_llama_tokenize apps/llama/driver)
  target_link_libraries(weft_llama_tokenize PRIVATE weft_llama)
  add_test(NAME llama.transformers COMMAND ${WEFT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/apps/llama/check_against_transformers.py
                                           $<TARGET_FILE_DIR:weft-llama>)
  set_tests_properties(llama.transformers PROPERTIES LABELS full SKIP_RETURN_CODE ${skip_status}
                       ENVIRONMENT WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endif()

if(TARGET weft_python)
  function(add_python_test name)
    add_test(NAME python.${name} COMMAND ${WEFT_TORCH_PYTHON} -m pytest -q -p no:cacheprovider ${ARGN}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
    set_tests_properties(python.${name} PROPERTIES ENVIRONMENT
                         "WEFT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1")
  endfunction()
  add_python_test(package --ignore=backend --ignore=test_tuning.py)
  add_python_test(tuning test_tuning.py)
  add_python_test(backend backend)
endif()

add_subdirectory(runtime/declarations)
add_subdirectory(package)
add_subdirectory(fuzz)
