#pragma once

#include <functional>
#include <string>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Applies `rewrite` to the outermost loop of each GPU kernel, and leaves the host's code as it is.
ir::Stmt rewrite_kernels(const ir::Stmt& stmt, const std::function<ir::Stmt(const ir::Stmt& kernel)>& rewrite);

/// Halide hoists code that is the same for every thread out of a kernel. The host has no libdevice, so this replaces
/// calls of libdevice in such code with libm's functions.
ir::Stmt use_libm_on_host(const ir::Stmt& stmt);

/// Adds `.maxntid` to each kernel, with the block size that the host launches. That lifts the cap of 64 registers with
/// which Halide loads modules, and yet keeps a large block from asking for more registers than there are.
std::string declare_block_sizes(std::string ptx, const ir::Stmt& host_code);

/// The PTX of a module's CUDA kernels, or nothing if it has none.
std::string ptx_of(const Halide::Module& module);
Halide::Module with_ptx(const Halide::Module& module, const std::string& ptx);

/// Whether code outside GPU kernels reads or writes any buffer.
bool computes_on_host(const ir::Stmt& stmt);

}  // namespace weft
