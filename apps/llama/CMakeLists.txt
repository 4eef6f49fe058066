find_path(WEFT_PCRE2_INCLUDE pcre2.h)
find_library(WEFT_PCRE2_LIBRARY NAMES libpcre2-8.a pcre2-8)
if(NOT WEFT_PCRE2_INCLUDE OR NOT WEFT_PCRE2_LIBRARY)
  message(WARNING "Leaving out weft-llama, whose tokenizer needs PCRE2 10.40 or later (libpcre2-dev)")
  return()
endif()

# The readers of a model's folder are apart, so that they can be fuzzed without the compiler.
set(readers bpe.cpp chat_template.cpp config.cpp generation_config.cpp quantise.cpp regex.cpp tokenizer.cpp
            tokenizer_files.cpp utf8.cpp weights.cpp)
add_library(weft_llama_folder STATIC ${readers})
target_include_directories(weft_llama_folder SYSTEM PRIVATE ${WEFT_PCRE2_INCLUDE} ${WEFT_UTFCPP_INCLUDE})
target_link_libraries(weft_llama_folder PUBLIC Weft::runtime PRIVATE weft_options ${WEFT_PCRE2_LIBRARY})
target_compile_options(weft_llama_folder PRIVATE $<$<CONFIG:Release>:-O2>)
# Its loops become vectors only if a comparison of floats cannot trap.
set_source_files_properties(quantise.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")

# The script travels inside the program, as a string.
file(READ render_chat.py script)
file(CONFIGURE OUTPUT render_chat.inc CONTENT "R\"embedded(@script@)embedded\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS render_chat.py)

add_library(weft_llama STATIC chat.cpp generate.cpp integer_product.cpp jinja.cpp model.cpp sampler.cpp session.cpp)
target_include_directories(weft_llama PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(weft_llama PUBLIC weft_llama_folder weft_dispatch PRIVATE weft_options nlohmann_json::nlohmann_json)
target_compile_options(weft_llama PRIVATE $<$<CONFIG:Release>:-O2>)

add_executable(weft-llama)
weft_sources(weft-llama command)
target_link_libraries(weft-llama PRIVATE weft_llama CLI11::CLI11)
target_compile_options(weft-llama PRIVATE -O0)
