#include "runtime/support/location.h"

#include <dlfcn.h>

namespace weft {
namespace {

std::filesystem::path find_this_library() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&find_this_library), &self) == 0) return {};
  std::error_code gone;
  return std::filesystem::weakly_canonical(self.dli_fname, gone);
}

// Found at load time, because the path may be relative and the program may change its working directory later.
const std::filesystem::path this_library = find_this_library();

}  // namespace

const std::filesystem::path& runtime_library() { return this_library; }

}  // namespace weft
