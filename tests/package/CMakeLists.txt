# Each test builds a copy of the checkout with this build's settings, so that a compiler cache has the objects already.
set(settings "")
foreach(name IN ITEMS CMAKE_BUILD_TYPE CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS_RELEASE CMAKE_LINKER_TYPE
                      Halide_DIR CMAKE_PREFIX_PATH)
  if(${name})
    string(APPEND settings "set(${name} [=[${${name}}]=] CACHE STRING \"\")\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT settings.cmake CONTENT "@settings@" @ONLY)

set(ways install fetch)
set(python python3)
if(TARGET weft_python)
  list(APPEND ways wheel)
  set(python ${WEFT_TORCH_PYTHON})
endif()
foreach(way IN LISTS ways)
  add_test(NAME package.${way} COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check_package.py ${way} ${CMAKE_COMMAND}
                                       ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake ${CMAKE_CXX_COMPILER_LAUNCHER})
  set_tests_properties(package.${way} PROPERTIES LABELS full RUN_SERIAL ON TIMEOUT 3600)
endforeach()
