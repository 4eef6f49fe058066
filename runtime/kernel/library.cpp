#include "runtime/kernel/library.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "runtime/io/file.h"
#include "runtime/support/descriptor.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// Enough for a bundle's code and 1 GiB of constants, and under the 2 GiB limit of a single write().
constexpr std::size_t max_library_bytes = std::size_t{3} << 29;

/// If a program opened this library with RTLD_LOCAL, kernels would not see its symbols or those of its dependencies.
void make_runtime_global() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&make_runtime_global), &self) == 0 ||
      dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD) == nullptr) {
    fail_internal("cannot share Weft's runtime with its kernels");
  }
}

/// Detects a truncated library, on which dlopen would die of SIGBUS. Linkers put the section table last.
bool is_complete_elf(std::string_view image) {
  Elf64_Ehdr header;
  if (image.size() < sizeof header || !image.starts_with(ELFMAG)) return false;
  std::memcpy(&header, image.data(), sizeof header);
  return header.e_shoff <= image.size() &&
         std::size_t{header.e_shnum} * header.e_shentsize <= image.size() - header.e_shoff;
}

/// Halide's GPU modules, its profiler and its memoization keep state for a kernel, or pointers into it, until exit.
bool can_unload(std::string_view image) {
  constexpr std::array imports = {"halide_cuda_", "halide_opencl_", "halide_profiler_", "halide_memoization_"};
  return std::ranges::none_of(imports, [&](const char* name) { return image.find(name) != std::string_view::npos; });
}

/// Returns a path to the descriptor that no earlier load has used. dlopen returns the library that it already has for a
/// path, and descriptor numbers are reused. So a counter is encoded in the path in binary, with "/" for 0 and "./" for
/// 1, neither of which changes the file that the path names.
std::string unique_path(int descriptor) {
  static std::atomic<std::uint64_t> loads = 0;
  std::error_code ignored;
  // Use the process id in place of "self", so that a debugger resolves the path to the same file.
  std::string path = "/proc/" + std::filesystem::read_symlink("/proc/self", ignored).string() + "/fd/";
  for (std::uint64_t bits = ++loads; bits != 0; bits /= 2) path += bits % 2 == 0 ? "/" : "./";
  return path + std::to_string(descriptor);
}

}  // namespace

Library::Library(const std::filesystem::path& path) : path_(path) {
  make_runtime_global();
  const std::string image = read_file(path, max_library_bytes);
  if (!is_complete_elf(image))
    fail(Error::bad_file, "{}: not a whole shared library ({} bytes)", path.string(), image.size());

  const Descriptor copy(memfd_create("weft-kernel", MFD_CLOEXEC));
  if (!copy || write(copy.get(), image.data(), image.size()) != std::ssize(image)) {
    fail(Error::memory_limit, "{}: cannot copy it into memory: {}", path.string(), std::strerror(errno));
  }
  const std::string name = unique_path(copy.get());
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | (can_unload(image) ? 0 : RTLD_NODELETE));
  if (handle == nullptr) {
    std::string_view reason = dlerror();
    if (reason.starts_with(name + ": ")) reason.remove_prefix(name.size() + 2);
    fail(Error::bad_file, "{}: cannot load it: {}", path.string(), reason);
  }
  handle_.reset(handle, dlclose);
}

bool Library::has_symbol(const std::string& name) const { return dlsym(handle_.get(), name.c_str()) != nullptr; }

void* Library::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) fail(Error::bad_file, "{}: it does not define {}", path_.string(), name);
  return address;
}

}  // namespace weft
