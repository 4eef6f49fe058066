# Writes OUTPUT, which defines the compiler's version as a hash of SOURCES and HALIDE_VERSION.
set(hashes "")
foreach(source IN LISTS SOURCES)
  file(SHA1 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 hash "${hashes}")
file(WRITE ${OUTPUT} "#include \"dsl/kernel/compile/version.h\"\n"
                     "const char* const weft::compiler_version = \"${hash} Halide ${HALIDE_VERSION}\";\n")
