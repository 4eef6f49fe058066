#pragma once

#include <weft/compile.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft::test {

struct Extents {
  std::int64_t m, n, k;
};

/// A schedule to check against the reference on the CPU.
struct Case {
  std::string generator;
  std::string schedule;
  std::function<Tensors(const Extents&, DType)> inputs;
  std::vector<Extents> sizes;
  DType type = DType::f16;
  std::map<std::string, std::string> params;
  std::map<std::string, int> ranks = {{"b", 2}};
  /// Whether no size should need the guarded kernel.
  bool stays_fast = false;
  std::map<std::string, DType> types;  ///< Of the inputs that do not have `type`.
};

/// Seeded tensors of these shapes.
Tensors random_tensors(DType type, const std::map<std::string, Shape>& shapes);

/// An i32 tensor, from each element's position in row-major order.
Tensor integers(const Shape& shape, const std::function<std::int64_t(std::int64_t)>& at);

/// `a` and `b` for any of the GEMMs.
Tensors gemm_inputs(const Extents& size, DType type);

/// Compiles for the GPU, from any thread.
Kernel cuda_kernel(const std::string& generator, GeneratorOptions options, const std::string& schedule);

struct Job {
  std::string what;
  std::function<void()> check;
};

/// Runs them side by side. An Error fails its job.
void run_jobs(const std::vector<Job>& jobs);

/// Runs the cases side by side, with their outputs full of NaN beforehand.
void check_cases(const std::vector<Case>& cases);

/// Whether the GPU is the emulator, which is slow, and runs none of Halide's own kernels.
bool is_emulated();

}  // namespace weft::test
