# Writes OUTPUT, which defines the kernels' headers as the names and texts of SOURCES.
set(rows "")
foreach(source IN LISTS SOURCES)
  file(READ ${source} text)
  cmake_path(GET source FILENAME name)
  string(APPEND rows "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"dsl/kernel/tensor_core/emit/kernel_headers.h\"\nnamespace weft::tensor_core {\n"
                     "constexpr EmbeddedFile files[] = {\n${rows}};\n"
                     "const std::span<const EmbeddedFile> kernel_headers = files;\n}\n")
