#pragma once

#include <weft/compile.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft::test {

/// How far a result that may round differently can be from the reference, relative to the size of its values.
inline constexpr double inexact = 0x1p-16;

/// Which of the shipped schedules to test, and how to build their pipelines.
struct Selection {
  std::string prefix;  ///< Of the pipelines' names.
  Target target;
  DType type = DType::f32;
  bool defaults_only = false;
  bool batched_b = false;
  std::map<std::string, std::string> params;
  bool tensor_cores = false;  ///< Whether to take the schedules for tensor cores, in place of the others.
  int interleaved_channels = 0;
};

struct Variant {
  std::string name;
  Selection selection;
  Algorithm algorithm;
  Schedule schedule;
};

/// Calls `check` for each schedule that applies, and fails if there is none. An Error fails only its own variant. For
/// CUDA, where time on a device is dear, the calls are shared among threads.
void for_each_variant(const Selection& selection, const std::function<void(const Variant&)>& check);
void for_each_variant_of(const std::vector<Selection>& selections, const std::function<void(const Variant&)>& check);

/// Checks a variant against the reference at a size above its tiles and at tiny ones, with one channel or batch and
/// with several, and with infinities and NaN.
void check_variant(const Variant& variant);

void check_compiles_for_the_device(const Variant& variant);

/// Whether it is one of the Transformer's stages, other than a GEMM.
bool is_stage(const std::string& pipeline);

/// What `check_variant` does for such a pipeline.
void check_stage(const Variant& variant, const Kernel& kernel);

/// `like` for each of those stages but attention, in each of its forms and in each of these types.
std::vector<Selection> stage_selections(const Selection& like, const std::vector<DType>& types);

}  // namespace weft::test
