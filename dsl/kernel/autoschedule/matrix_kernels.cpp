#include "dsl/kernel/autoschedule/matrix_kernels.h"

#include <weft/error.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/lower/operations.h"
#include "dsl/kernel/tensor_core/match/attention.h"

namespace weft::rules {
namespace {

std::optional<MatrixKernel> match(const Algorithm& algorithm, const std::string& name,
                                  const std::string& directive) try {
  const FuncGraph graph = copy_unscheduled(algorithm.state().graph);
  const ir::Function& func = *graph.find(name);
  const bool is_attention = directive == "flash_attention";
  for (const ir::Function& operand : is_attention ? std::vector<ir::Function>() : callees(func.updates()[0], name)) {
    if (!operand.can_be_inlined() || own_operations(operand.values()) > 0) Halide::Func(operand).compute_root();
  }
  for (const ir::Function& output : graph.outputs) Halide::Func(output).compute_root();
  tensor_core::Requests requests;
  requests.settings[name].directives.push_back({.name = directive});
  for (ir::Function other : graph.funcs) {
    other.lock_loop_levels();
    requests.fast_math.insert(other.name());
  }
  const tensor_core::FusedProduct fusion =
      (is_attention ? tensor_core::fuse_attention : tensor_core::fuse_product)(func, graph, requests);
  MatrixKernel kernel{name, directive, {fusion.members.begin(), fusion.members.end()}};
  kernel.members.insert(fusion.products.begin(), fusion.products.end());
  // An attention kernel also computes every Func between itself and its operands.
  std::set<std::string> operands;
  for (const tensor_core::BufferAccess& operand : fusion.operands) operands.insert(operand.call().name);
  for (const ir::Function& member : std::views::reverse(graph.funcs)) {
    if (!is_attention || !kernel.members.contains(member.name())) continue;
    for (const ir::Function& callee : callees(member)) {
      if (!operands.contains(callee.name()) && !input_read_by(callee)) kernel.members.insert(callee.name());
    }
  }
  return kernel;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::vector<MatrixKernel> find_matrix_kernels(const Algorithm& algorithm, const Target& target) {
  std::vector<MatrixKernel> kernels;
  if (!tensor_core::has_tensor_cores(target)) return kernels;
  std::set<std::string> taken;
  for (const char* directive : {"flash_attention", "tensor_core"}) {
    for (const ir::Function& func : algorithm.state().graph.funcs) {
      if (func.updates().size() != 1 || taken.contains(func.name())) continue;
      const std::optional<MatrixKernel> kernel = match(algorithm, func.name(), directive);
      if (!kernel || std::ranges::any_of(kernel->members, [&](const auto& name) { return taken.contains(name); }))
        continue;
      taken.insert(kernel->members.begin(), kernel->members.end());
      kernels.push_back(*kernel);
    }
  }
  return kernels;
}

}  // namespace weft::rules
