#include "dsl/kernel/autoschedule/matrix_kernels.h"

#include <weft/error.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/tensor_core/match/attention.h"
#include "dsl/kernel/tensor_core/match/contraction.h"

namespace weft::rules {
namespace {

/// Whether a Func makes integers or 8-bit floats of wider floats, which is better done once than for each tile.
bool quantises(const ir::Function& func) {
  const auto is_wide = [](const Halide::Type& type) { return type.is_float() && !is_byte_float(type); };
  bool reads_wide = false;
  for_each_read(func.definition(), [&](const ir::Call* call) { reads_wide |= is_wide(call->type); });
  return func.output_types()[0].bits() == 8 && reads_wide;
}

/// Looks through the Funcs that compute indices, or read at other indices with any border of zeros, and places the
/// first that do more at root. With `decodes` it also looks through arithmetic.
void store_operand(const ir::Function& func, bool decodes, MatrixKernel& kernel) {
  if (input_read_by(func) || kernel.views.contains(func.name())) return;
  const bool is_view = func.can_be_inlined() && func.outputs() == 1 && !quantises(func) &&
                       (decodes || !func.output_types()[0].is_float() ||
                        tensor_core::as_operand(ir::substitute_in_all_lets(func.values()[0])));
  (is_view ? kernel.views : kernel.stored).insert(func.name());
  if (!is_view) Halide::Func(func).compute_root();
  for (const ir::Function& source : is_view ? callees(func) : std::vector<ir::Function>())
    store_operand(source, decodes, kernel);
}

/// Whether a Func is computed from stored integers or 8-bit floats.
bool reads_codes(const ir::Function& func) {
  std::set<std::string> seen;
  for (std::vector<ir::Function> waiting = {func}; !waiting.empty();) {
    const ir::Function next = waiting.back();
    waiting.pop_back();
    if (!next.can_be_inlined() || !seen.insert(next.name()).second) continue;
    bool reads = false;
    for_each_read(next.definition(),
                  [&](const ir::Call* call) { reads |= !call->type.is_float() || is_byte_float(call->type); });
    if (reads) return true;
    std::ranges::copy(callees(next), std::back_inserter(waiting));
  }
  return false;
}

/// `decoded` has the Funcs, among those that the sum calls, that the kernel is to compute.
std::optional<MatrixKernel> match(const Algorithm& algorithm, const std::string& name, const std::string& directive,
                                  const std::set<std::string>& decoded) try {
  const FuncGraph graph = copy_unscheduled(algorithm.state().graph);
  const ir::Function& func = *graph.find(name);
  const bool is_attention = directive == "flash_attention";
  MatrixKernel kernel{name, directive};
  for (const ir::Function& operand : is_attention ? std::vector<ir::Function>() : callees(func.updates()[0], name))
    store_operand(operand, decoded.contains(operand.name()), kernel);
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
  if (!is_attention && ((!has_own_side(0, 1) && !fusion.decodes()) || !has_own_side(1, 0) || has_small_groups))
    return std::nullopt;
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

/// Tries to decode all the operands that come from codes, then each alone, and then none.
std::optional<MatrixKernel> match(const Algorithm& algorithm, const ir::Function& func, const std::string& directive) {
  std::vector<std::set<std::string>> choices(1);
  for (const ir::Function& operand : callees(func.updates()[0], func.name())) {
    if (directive != "tensor_core" || !operand.output_types()[0].is_float() || input_read_by(operand) ||
        !reads_codes(operand))
      continue;
    choices[0].insert(operand.name());
    choices.insert(choices.begin() + 1, {operand.name()});
  }
  choices.emplace_back();
  choices.erase(std::ranges::unique(choices).begin(), choices.end());
  for (const std::set<std::string>& decoded : choices) {
    if (std::optional<MatrixKernel> kernel = match(algorithm, func.name(), directive, decoded)) return kernel;
  }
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
      const std::optional<MatrixKernel> kernel = match(algorithm, func, directive);
      if (!kernel || std::ranges::any_of(kernel->members, [&](const auto& name) { return taken.contains(name); }))
        continue;
      taken.insert(kernel->members.begin(), kernel->members.end());
      kernels.push_back(*kernel);
    }
  }
  return kernels;
}

}  // namespace weft::rules
