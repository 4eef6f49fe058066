#pragma once

#include <weft/kernel.h>
#include <weft/target.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace weft::layer {

struct Settings {
  Target target;
  std::int64_t head_size = 64;
  bool halves = false;  ///< As rope's parameter.
  double rope_base = 10000;
  double eps = 1e-5;
  /// By a stage's name, or else by its pipeline's.
  std::map<std::string, std::string> schedules;
};

struct StageTime {
  std::string stage, pipeline, schedule;
  double seconds = 0;
  bool guarded = false;
};

struct Result {
  Tensor y;
  std::vector<StageTime> times;
};

/// `x`, the gains and the matrices.
const std::vector<std::string>& tensor_names();

/// Runs one decoder layer, a stage at a time. `x` is tokens × width, and a matrix is outputs × inputs, as in a
/// checkpoint. The tensors and the schedules are checked before any stage runs.
Result run(const Tensors& tensors, const Settings& settings);

}  // namespace weft::layer
