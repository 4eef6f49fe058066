# weft_add_pipeline(<name> GENERATOR <file.cpp> SCHEDULE <file.sched>
#                   [TARGET <target>] [ARCH <sm_xx>] [TYPE <type>] [GENERATOR_NAME <name>] [PARAMS <name=value>...])
#
# Makes a static library <name>, whose header <name>.h declares Halide's usual C function of that name.
# A change to the schedule compiles the kernel again, and no C++.
function(weft_add_pipeline name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "GENERATOR;SCHEDULE;TARGET;ARCH;TYPE;GENERATOR_NAME" "PARAMS")
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_GENERATOR OR NOT ARG_SCHEDULE)
    message(FATAL_ERROR "usage: weft_add_pipeline(<name> GENERATOR <file.cpp> SCHEDULE <file.sched> [TARGET <target>] "
                        "[ARCH <sm_xx>] [TYPE <type>] [GENERATOR_NAME <name>] [PARAMS <name=value>...])")
  endif()
  cmake_path(ABSOLUTE_PATH ARG_SCHEDULE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.weft)

  add_executable(${name}_generator ${ARG_GENERATOR})
  target_link_libraries(${name}_generator PRIVATE Weft::generator_main Halide::Halide Halide::Tools)
  set_target_properties(${name}_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})

  set(objects ${folder}/${name}.o ${folder}/${name}_guarded.o)
  add_custom_command(
    OUTPUT ${objects} ${folder}/${name}.h
    COMMAND ${name}_generator name=${name} folder=${folder} schedule=${ARG_SCHEDULE} target=${ARG_TARGET}
            arch=${ARG_ARCH} type=${ARG_TYPE} generator=${ARG_GENERATOR_NAME} -- ${ARG_PARAMS}
    DEPENDS ${name}_generator ${ARG_SCHEDULE}
    COMMENT "Compiling the pipeline ${name}"
    VERBATIM)

  add_library(${name} STATIC ${objects} ${folder}/${name}.h)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} SYSTEM INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE Weft::runtime)
endfunction()
