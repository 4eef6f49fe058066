#pragma once

namespace weft::cuda {

/// Resolves a driver function for Halide's runtime. The functions that load and launch kernels are replaced with ours,
/// so that its modules survive a reset of the GPU and its kernels can use programmatic dependent launch.
void* symbol_for_halide(const char* name);

}  // namespace weft::cuda
