#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/kernel/manifest.h"
#include "runtime/program/program_plan.h"

namespace weft {

/// A graph's plan as a bundle carries it. The code that reads it travels with it, so its text needs no version.
struct LinkedProgram {
  /// A size that a call's symbols must not make negative.
  struct Condition {
    Dim size;
    std::string reason;
  };

  ProgramPlan plan;  ///< With no kernels, `call`s or `bind`.
  std::vector<Manifest> kernels;
  std::vector<int> kernel_of_step;
  std::vector<int> empty_variant_of_step;  ///< -1 for a step that needs none.
  std::vector<Condition> conditions;
};

/// `store` keeps a constant's dense elements, and returns their offset.
std::string write_program(const LinkedProgram& program, const std::function<std::size_t(const Tensor&)>& store);

/// A Kernel that runs the plan, with the graph's inputs and outputs as `manifest` has them.
Kernel link_program(const std::string& text, const Manifest& manifest, const std::byte* constants,
                    const std::function<Kernel(const Manifest&)>& link_kernel);

}  // namespace weft
