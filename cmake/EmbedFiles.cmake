# Writes OUTPUT, which defines weft::SUBJECT::NAME as the names and texts of SOURCES.
set(rows "")
foreach(source IN LISTS SOURCES)
  file(READ ${source} text)
  cmake_path(GET source FILENAME name)
  string(APPEND rows "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"runtime/support/embedded_file.h\"\nnamespace weft::${SUBJECT} {\n"
                     "constexpr EmbeddedFile files[] = {\n${rows}};\n"
                     "extern const std::span<const EmbeddedFile> ${NAME} = files;\n}\n")
