#pragma once

#include <weft/error.h>

#include <filesystem>
#include <string>
#include <utility>

#include "runtime/io/file.h"
#include "runtime/kernel/kernel_state.h"

namespace weft::test {

using Op = Formula::Op;
using Kind = Argument::Kind;

inline Formula constant(std::int64_t value) { return {.value = value}; }
inline Formula extent(const std::string& name, int d) { return {.op = Op::extent, .value = d, .argument = name}; }
inline Formula stride(const std::string& name, int d) { return {.op = Op::stride, .value = d, .argument = name}; }
inline Formula min_of(const std::string& name, int d) { return {.op = Op::min, .value = d, .argument = name}; }
inline Formula binary(Op op, Formula a, Formula b) { return {.op = op, .operands = {std::move(a), std::move(b)}}; }
inline Formula multiple(Formula self, int n) {
  return binary(Op::mul, binary(Op::div, std::move(self), constant(n)), constant(n));
}

/// The arguments of `mark`: an image, a gain, and an image of the same size.
inline Signature image_signature() {
  return {{.name = "input", .dimensions = {{.stride = constant(1)}, {}, {}}, .is_image = true},
          {.name = "gain", .kind = Kind::scalar, .default_value = 2},
          {.name = "output",
           .kind = Kind::output,
           .dimensions = {{.extent = extent("input", 0), .stride = constant(1)},
                          {.extent = extent("input", 1)},
                          {.extent = extent("input", 2)}},
           .is_image = true}};
}

inline void write_kernel(const std::filesystem::path& folder, const Manifest& manifest) {
  std::filesystem::copy_file(WEFT_TEST_KERNELS, folder / "kernel.so");
  write_file(folder / "manifest.json", to_json(manifest));
}

/// Loads an entry of kernels.c from a folder that is gone on return.
inline Kernel test_kernel(const std::string& entry, const Signature& signature, KernelHooks hooks = {}) {
  const TempDir folder;
  write_kernel(folder.path(), {.pipeline = entry, .target = "host", .entry = entry, .signature = signature});
  return load_kernel(folder.path(), std::move(hooks));
}

/// The Error that `action` throws, or one that says there was none.
template <class Action>
Error error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return Error("no error", Error::Kind::internal);
}

}  // namespace weft::test
