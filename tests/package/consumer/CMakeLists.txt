# Someone else's project. It finds an installed Weft, or fetches the one at WEFT_URL.
cmake_minimum_required(VERSION 3.28)
project(Consumer VERSION 7.0 LANGUAGES C CXX)
enable_testing()

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main ${WEFT_FOLDERS})
  FetchContent_MakeAvailable(weft)
else()
  find_package(Weft 0.1 REQUIRED)
  find_package(Weft REQUIRED) # As two parts of a project may.
endif()

add_executable(at_run_time at_run_time.cpp)
target_link_libraries(at_run_time PRIVATE Weft::dsl Weft::generators)
target_compile_definitions(at_run_time PRIVATE SCHEDULES="$<TARGET_PROPERTY:weft_generators,WEFT_SCHEDULES>")

add_executable(with_tools with_tools.cpp)
target_link_libraries(with_tools PRIVATE Weft::dsl Weft::generators)

weft_add_pipeline(ramp GENERATOR ramp_generator.cpp SCHEDULE ramp.sched TARGET cpu)
add_executable(ahead_of_time ahead_of_time.cpp)
target_link_libraries(ahead_of_time PRIVATE ramp Weft::runtime)

# It links nothing of Weft's, so it shows any setting that leaks into the project.
add_library(bystander STATIC bystander.cpp)
