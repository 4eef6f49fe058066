# Each source in a subfolder of dsl/graph/ops defines the op that it is named after. The list of them is written here, so
# that adding an op edits no shared file.
set(ops_folder ${PROJECT_SOURCE_DIR}/dsl/graph/ops)
file(GLOB op_sources CONFIGURE_DEPENDS ${ops_folder}/*/*.cpp ${ops_folder}/*/*/*.cpp)
target_sources(weft_graph PRIVATE ${op_sources})

list(TRANSFORM op_sources REPLACE "^.*/([^/]+)\\.cpp$" "\\1" OUTPUT_VARIABLE op_names)
list(SORT op_names)
list(TRANSFORM op_names PREPEND "&builtin::" OUTPUT_VARIABLE op_addresses)
list(JOIN op_names ", " op_names)
list(JOIN op_addresses ", " op_addresses)
configure_file(${ops_folder}/builtins.h.in generated/dsl/graph/ops/builtins.h @ONLY)
foreach(target IN ITEMS weft_graph weft_passes weft_fusion)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endforeach()
