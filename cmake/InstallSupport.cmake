# What the runtime library finds relative to itself, in a prefix and in a wheel alike.
install(TARGETS weft-worker RUNTIME DESTINATION lib/weft)
install(FILES ${PROJECT_BINARY_DIR}/lib/weft/bundle.o DESTINATION lib/weft)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/schedules DESTINATION share/weft)

# Each release of fmt has an ABI of its own, so no other machine can be expected to have ours.
get_target_property(fmt_library fmt::fmt LOCATION)
cmake_path(GET fmt_library FILENAME fmt_file)
if(fmt_file MATCHES "\\.a$")
  install(FILES ${fmt_library} DESTINATION lib/weft)
else()
  install(IMPORTED_RUNTIME_ARTIFACTS fmt::fmt LIBRARY DESTINATION lib/weft)
endif()

# The notices of the libraries that are linked in, from where Debian keeps them.
foreach(library IN ITEMS libfmt nlohmann-json3 libcli11 libxxhash libutfcpp libpcre2)
  install(FILES /usr/share/doc/${library}-dev/copyright DESTINATION share/doc/weft/notices RENAME ${library} OPTIONAL)
endforeach()
