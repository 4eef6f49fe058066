# Halide::Internal changes between releases, so the version is exact. Halide's wheel keeps its package under lib64,
# where CMake does not look on Debian. It would also look for Python, which Weft does not need.
set(CMAKE_DISABLE_FIND_PACKAGE_Halide_Python ON)
if(SKBUILD)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import halide; print(halide.install_dir())" OUTPUT_VARIABLE halide_package
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(PREPEND CMAKE_PREFIX_PATH ${halide_package})
endif()
find_package(Halide 21.0.0 EXACT CONFIG GLOBAL COMPONENTS Halide PATH_SUFFIXES lib64/cmake/Halide)
if(NOT Halide_FOUND)
  message(FATAL_ERROR "Weft needs Halide 21.0.0, and it was not found. Run ./dev build, which installs it. Or run "
                      "'pip install halide==21.0.0' and add <site-packages>/halide to CMAKE_PREFIX_PATH.")
endif()
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
# A parent project may have brought its own copies.
foreach(package IN ITEMS fmt nlohmann_json CLI11)
  if(NOT TARGET ${package}::${package})
    find_package(${package} REQUIRED)
  endif()
endforeach()
find_package(Threads REQUIRED)
# utfcpp's CMake package names its target differently from release to release, and only its headers are needed.
find_path(WEFT_UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(WEFT_XXHASH_INCLUDE xxhash.h REQUIRED)
find_library(WEFT_XXHASH_LIBRARY NAMES libxxhash.a xxhash REQUIRED)
# NVRTC is opened only when a schedule uses tensor cores. This is the first place where it is looked for.
if(WEFT_WITH_CUDA)
  find_library(WEFT_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME
               PATHS /usr/local/cuda PATH_SUFFIXES lib64 lib)
endif()
