find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(weft_python STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE)
weft_sources(weft_python .)
target_link_libraries(weft_python PRIVATE Weft::dsl weft_generators Halide::Halide)
# The compiler's symbols stay private, so that the module loads without resolving them.
target_link_options(weft_python PRIVATE LINKER:--exclude-libs,ALL)

# With build/python on PYTHONPATH the package imports from here. Links keep edits to its sources free of any build.
set(package ${PROJECT_BINARY_DIR}/python/weft)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# PyTorch finds the back end by its entry point.
file(CONFIGURE OUTPUT ${package}-${PROJECT_VERSION}.dist-info/METADATA CONTENT "Name: weft\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${package}-${PROJECT_VERSION}.dist-info/entry_points.txt
     CONTENT "[torch_dynamo_backends]\nweft = weft.torch_backend:backend\n")

# In a wheel the package's folder is laid out as a prefix is, and Halide's package is beside it.
if(SKBUILD)
  set(halide_from_package ../halide/lib64)
  set_target_properties(weft_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/weft;$ORIGIN/${halide_from_package}")
  set_target_properties(weft PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/weft;$ORIGIN/../${halide_from_package}")
  set_target_properties(weft_runtime PROPERTIES INSTALL_RPATH $ORIGIN/weft)
  set_target_properties(weft-worker PROPERTIES INSTALL_RPATH "$ORIGIN/..;$ORIGIN;$ORIGIN/../../${halide_from_package}")
  install(TARGETS weft_python LIBRARY DESTINATION .)
  install(TARGETS weft weft_runtime RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
  include(${PROJECT_SOURCE_DIR}/cmake/InstallSupport.cmake)
  add_dependencies(weft_python weft weft_bundle_support)
endif()
