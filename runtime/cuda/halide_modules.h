#pragma once

namespace weft::cuda {

/// What Halide's runtime should call for a function of the driver. Those that load and launch its kernels are ours, so
/// that its modules outlive a reset of the GPU and its kernels can start early.
void* symbol_for_halide(const char* name);

}  // namespace weft::cuda
