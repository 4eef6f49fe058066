# Writes OUTPUT, which defines the string weft::NAME as a hash of SOURCES and HALIDE_VERSION.
set(hashes "")
foreach(source IN LISTS SOURCES)
  file(SHA1 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 hash "${hashes}")
file(WRITE ${OUTPUT} "namespace weft {\nextern const char* const ${NAME} = \"${hash} Halide ${HALIDE_VERSION}\";\n}\n")
