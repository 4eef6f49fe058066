#pragma once

#include <string>

namespace weft {

/// The machine that a kernel is compiled for.
class Target {
 public:
  enum class Api { cpu, cuda, opencl };

  Target() : Target("cpu") {}

  /// `name` is "cpu", "cuda", "opencl" or a Halide target string. `arch` is a CUDA architecture such as "sm_80":
  /// by default that of the GPU present, or else "sm_90a".
  explicit Target(const std::string& name, const std::string& arch = "");

  Api api() const { return api_; }
  /// Empty unless the API is CUDA.
  const std::string& arch() const { return arch_; }
  /// The number in `arch()`, such as 90 for "sm_90a". It is 0 unless the API is CUDA.
  int compute_capability() const { return arch_.empty() ? 0 : std::stoi(arch_.substr(3)); }
  /// Halide's target string, with "host" spelt out.
  const std::string& halide() const { return halide_; }

 private:
  Api api_ = Api::cpu;
  std::string arch_;
  std::string halide_;
};

}  // namespace weft
