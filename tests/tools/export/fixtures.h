#pragma once

#include <weft/algorithm.h>

#include <string>

#include "dsl/kernel/compile/generator_file.h"

namespace weft::test {

/// One of the generators in generators/plain.cpp, as a command names it.
inline std::string plain(const std::string& name) {
  return WEFT_SOURCE_DIR "/tests/tools/export/generators/plain.cpp:" + name;
}

inline Algorithm plain_algorithm(const std::string& name, const GeneratorOptions& options = {}) {
  return Algorithm(load_generator_file(plain(name)), options);
}

inline bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace weft::test
