#include "dsl/kernel/compile/module_output.h"

#include <fmt/format.h>

#include "runtime/io/file.h"
#include "runtime/support/spawn.h"

namespace weft {

std::string module_output(const Halide::Module& module, Halide::OutputFileType type) {
  constexpr std::size_t max_bytes = std::size_t{2} << 30;
  const Descriptor memory = memory_file();
  const std::string name = fmt::format("/proc/self/fd/{}", memory.get());
  module.compile({{type, name}});
  return read_file(name, max_bytes);
}

}  // namespace weft
