#include "dsl/kernel/autoschedule/matrix_kernels.h"

#include <weft/error.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/tensor_core/match/attention.h"
#include "dsl/kernel/tensor_core/match/contraction.h"

namespace weft::rules {
namespace {

/// Looks through the Funcs that compute indices, or read at other indices with any border of zeros, and places the
/// first that do more at root.
void store_operand(const ir::Function& func, MatrixKernel& kernel) {
  if (input_read_by(func) || kernel.views.contains(func.name())) return;
  const bool is_view =
      func.can_be_inlined() && func.outputs() == 1 &&
      (!func.output_types()[0].is_float() || tensor_core::as_operand(ir::substitute_in_all_lets(func.values()[0])));
  (is_view ? kernel.views : kernel.stored).insert(func.name());
  if (!is_view) Halide::Func(func).compute_root();
  for (const ir::Function& source : is_view ? callees(func) : std::vector<ir::Function>())
    store_operand(source, kernel);
}

std::optional<MatrixKernel> match(const Algorithm& algorithm, const std::string& name,
                                  const std::string& directive) try {
  const FuncGraph graph = copy_unscheduled(algorithm.state().graph);
  const ir::Function& func = *graph.find(name);
  const bool is_attention = directive == "flash_attention";
  MatrixKernel kernel{name, directive};
  for (const ir::Function& operand : is_attention ? std::vector<ir::Function>() : callees(func.updates()[0], name))
    store_operand(operand, kernel);
  for (const ir::Function& output : graph.outputs) Halide::Func(output).compute_root();
  tensor_core::Requests requests;
  requests.settings[name].directives.push_back({.name = directive});
  for (ir::Function other : graph.funcs) {
    other.lock_loop_levels();
    requests.fast_math.insert(other.name());
  }
  const auto fuse = is_attention ? tensor_core::fuse_attention : tensor_core::fuse_product;
  // The rules leave a scatter to a later kernel, since it may not run in any order.
  for (const ir::Function& other : graph.funcs) requests.own_update_loops.insert(other.name());
  tensor_core::FusedProduct fusion = fuse(func, graph, requests);
  // An output that needs the statistics of a row that is longer than a tile would multiply twice.
  if (fusion.reads_statistics && !ir::can_prove(fusion.region.extent[tensor_core::axis::column] <= 256)) {
    for (const ir::Function& other : graph.funcs) {
      if (other.has_update_definition() && !other.same_as(func)) requests.own_loops.insert(other.name());
    }
    fusion = fuse(func, graph, requests);
  }
  // The directive also takes a vector for an operand, and small groups of a filter, but most of each tile is then
  // wasted.
  const auto has_own_side = [&](int own, int other) {
    const int side = tensor_core::FusedProduct::side_of(own);
    return fusion.operands[own].follows(side) && !fusion.operands[other].follows(side);
  };
  const bool has_small_groups = fusion.split && ir::can_prove(fusion.split->size < 8);
  if (!is_attention && (!has_own_side(0, 1) || !has_own_side(1, 0) || has_small_groups)) return std::nullopt;
  kernel.has_wide_operands = fusion.element().bytes() > 2;
  kernel.members = {fusion.members.begin(), fusion.members.end()};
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
