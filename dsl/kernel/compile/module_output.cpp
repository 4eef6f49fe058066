#include "dsl/kernel/compile/module_output.h"

#include <sys/mman.h>

#include <cstring>

#include "runtime/io/file.h"
#include "runtime/support/descriptor.h"
#include "runtime/support/fail.h"

namespace weft {

std::string module_output(const Halide::Module& module, Halide::OutputFileType type) {
  constexpr std::size_t max_bytes = std::size_t{2} << 30;
  const Descriptor memory(memfd_create("weft-module", MFD_CLOEXEC));
  if (!memory) fail("cannot make a file in memory: {}", std::strerror(errno));
  const std::string name = fmt::format("/proc/self/fd/{}", memory.get());
  module.compile({{type, name}});
  return read_file(name, max_bytes);
}

}  // namespace weft
