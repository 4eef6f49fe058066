#pragma once

#include <string>

namespace weft {

/// Sets the size of the process's one thread pool. 0 means one thread for each processor that the process may use.
void set_thread_count(int threads);
int thread_count();

/// A `CUstream` or `cudaStream_t` of the primary context. Null is the default stream.
using Stream = void*;

struct GpuInfo {
  std::string name;
  int compute_capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
};

/// Whether the CUDA driver loads and has a device. The driver is opened on the first call, not before.
bool has_gpu();

/// Describes the GPU in use. Throws an Error of kind `no_gpu`, with the reason, if there is none.
const GpuInfo& gpu_info();

/// Chooses the process's one GPU by CUDA's ordinal. Throws if Weft already uses another. Without this call, it is the
/// GPU whose context is current at the first use, or else GPU 0.
void use_gpu(int ordinal);

/// Waits for the work in a stream, and throws if it failed.
void synchronize(Stream stream = nullptr);

}  // namespace weft
