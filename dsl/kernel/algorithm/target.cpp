#include <weft/device.h>
#include <weft/target.h>

#include <regex>

#include "dsl/kernel/algorithm/ir.h"
#include "runtime/host/processor.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Feature = Halide::Target::Feature;

std::string default_arch() {
  const int capability = has_gpu() ? gpu_info().compute_capability : 90;
  return fmt::format("sm_{}{}", capability, capability == 90 ? "a" : "");
}

/// Halide's highest level is 8.6, whose PTX newer cards compile when they load it.
Feature capability_feature(const std::string& arch) {
  std::smatch match;
  if (!std::regex_match(arch, match, std::regex("sm_([0-9]{2,3})a?")) || std::stoi(match[1]) < 70) {
    throw Error(Error::bad_argument, fmt::format("'{}' is not a CUDA architecture that Weft knows", arch),
                "use sm_70 or later, such as sm_80 or sm_90a");
  }
  const int capability = std::stoi(match[1]);
  if (capability >= 86) return Feature::CUDACapability86;
  if (capability >= 80) return Feature::CUDACapability80;
  return capability >= 75 ? Feature::CUDACapability75 : Feature::CUDACapability70;
}

/// Parses a target string. Halide's "host" goes by the processor's model, so of the features that it brings only those
/// that the processor really has are kept.
Halide::Target parse_halide_target(const std::string& text) {
  Halide::Target target(text);
  if (!text.starts_with("host")) return target;
  for (int index = 0; index < Feature::FeatureEnd; ++index) {
    const auto feature = static_cast<Feature>(index);
    if (!Halide::get_host_target().has_feature(feature)) continue;
    const std::string name = Halide::Target::feature_to_name(feature);
    const bool was_named = (text + "-").find("-" + name + "-") != std::string::npos;
    if (!was_named && !missing_feature(name).empty()) target.set_feature(feature, false);
  }
  return target;
}

[[noreturn]] void refuse_other_api(const std::string& name) {
  fail("the target '{}' names a GPU API other than CUDA and OpenCL", name);
}

/// Turns each way in which Halide objects to a target string into an Error about `name`, the user's spelling of it.
Halide::Target checked_halide_target(const std::string& text, const std::string& name) {
  // Merely to parse this feature, Halide would open Vulkan's driver.
  if (("-" + text + "-").find("-vulkan-") != std::string::npos) refuse_other_api(name);
  std::string cause;
  try {
    if (!text.empty() && Halide::Target::validate_target_string(text)) {
      const Halide::Target target = parse_halide_target(text);
      target.natural_vector_size<std::uint8_t>();  // Every schedule's context asks for it, and some targets have none.
      return target;
    }
  } catch (const Halide::Error& error) {
    cause = ": " + message_of(error);
  } catch (const std::logic_error&) {
    cause = ": vector_bits_ must be followed by a number";
  }
  throw Error(Error::bad_argument, fmt::format("'{}' is not a target{}", name, cause),
              "use cpu, cuda, opencl or a Halide target string such as x86-64-linux-avx2");
}

}  // namespace

Target::Target(const std::string& name, const std::string& arch) {
  std::string spelt = name == "cpu" ? "host" : name == "cuda" || name == "opencl" ? "host-" + name : name;
  // Given no capability, Halide compiles its runtime to ask the GPU for one, which takes most of a second.
  if (name == "cuda")
    spelt += "-" + Halide::Target::feature_to_name(capability_feature(arch.empty() ? default_arch() : arch));
  Halide::Target target = checked_halide_target(spelt, name);
  for (const Feature feature : {Feature::NoAsserts, Feature::JIT}) {
    if (target.has_feature(feature)) {
      fail("the target feature {} cannot be used: Weft's kernels check their arguments and are called as C",
           Halide::Target::feature_to_name(feature));
    }
  }
  if (target.has_feature(Feature::CUDA)) {
    api_ = Api::cuda;
    arch_ = arch.empty() ? default_arch() : arch;
    const Feature capability = capability_feature(arch_);
    if (target.get_cuda_capability_lower_bound() < 70) target.set_feature(capability);
  } else if (target.has_feature(Feature::OpenCL)) {
    api_ = Api::opencl;
  } else if (target.has_gpu_feature()) {
    refuse_other_api(name);
  }
  if (api_ != Api::cuda && !arch.empty()) fail("the architecture {} needs a CUDA target, not '{}'", arch, name);
  halide_ = target.to_string();
}

}  // namespace weft
