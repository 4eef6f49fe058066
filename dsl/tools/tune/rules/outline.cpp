#include "dsl/tools/tune/rules/outline.h"
#include "dsl/kernel/algorithm/reduction_order.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/lower/operations.h"
#include "dsl/kernel/schedule/term.h"
#include "dsl/kernel/schedule/writer.h"
#include "dsl/tools/explain/iteration_space.h"
#include "dsl/tools/explain/source_definitions.h"
#include "dsl/tools/tune/rules/matrix_kernels.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

std::string spelt(const std::string& name) { return to_string(name_term(name)); }

Index index_of(const Expr& index, const ir::Function& reader) {
  Index result;
  if (reads_data(index)) return {.is_same = false, .is_shift = false};
  for_each_node<ir::Variable>(index, [&](const ir::Variable* variable) {
    result.follows_reduction |= variable->reduction_domain.defined();
    const auto var = std::ranges::find(reader.args(), variable->name);
    if (var != reader.args().end() && result.dimension < 0)
      result.dimension = static_cast<int>(var - reader.args().begin());
  });
  if (result.dimension < 0) return result;
  result.is_same = index.as<ir::Variable>() != nullptr;
  result.is_shift = result.is_same || ir::is_const(ir::simplify(index - Halide::Var(reader.args()[result.dimension])));
  return result;
}

class Outliner {
 public:
  explicit Outliner(const Task& task)
      : graph_(copy_unscheduled(task.algorithm.state().graph)),
        arguments_(bind_arguments(task.algorithm.state().signature, task.problem())),
        outline_{.machine = task.processor.machine, .vector_bytes = task.context().vector_bytes} {
    for (ir::Function func : graph_.funcs) func.lock_loop_levels();
    std::map<std::string, Region> outputs;
    for (const ir::Function& output : graph_.outputs) {
      outputs[output.name()] = arguments_.buffers.at(output.output_buffers()[0].name()).region;
    }
    regions_ = SourceDefinitions(graph_, arguments_).regions_for(outputs);
    for (const auto& [name, value] : task.context().constants) outline_.taken.insert(name);
    for (const Halide::Parameter& input : graph_.inputs) outline_.taken.insert(input.name());
    for (const ir::Function& func : graph_.funcs) {
      outline_.taken.insert(func.name());
      for (const ir::Definition& stage :
           func.has_extern_definition() ? std::vector<ir::Definition>() : stages_of(func)) {
        for (const ir::Dim& loop : stage.schedule().dims()) outline_.taken.insert(spelling(loop.var, func));
      }
      for (const ir::Function& callee : callees(func)) ++readers_[callee.name()];
    }
    if (task.target.api() == Target::Api::cuda) kernels_ = find_matrix_kernels(task);
  }

  Outline outline() && {
    for (const Halide::Parameter& input : graph_.inputs) {
      if (input.is_buffer()) add_input(input);
    }
    for (const ir::Function& func : graph_.funcs) {
      if (const Halide::Parameter* input = input_read_by(func); input != nullptr && !graph_.is_output(func)) {
        sources_[func.name()] = sources_.at(input->name());
      } else {
        add_func(func);
      }
    }
    for (FuncNode& node : std::views::reverse(outline_.nodes)) {
      for (const Read& read : node.reads) outline_.nodes[read.node].decides_index |= feeds_index(node, read);
    }
    for (const MatrixKernel& kernel : kernels_) {
      FuncNode& product = outline_.nodes[places_.at(kernel.product)];
      product.matrix_directive = kernel.directive;
      for (const std::string& member : kernel.members) product.matrix_members.insert(places_.at(member));
    }
    return std::move(outline_);
  }

 private:
  int add(const FuncNode& node) {
    outline_.nodes.push_back(node);
    return static_cast<int>(outline_.nodes.size()) - 1;
  }

  int add_copy(int original, FuncNode::Kind kind, const std::string& reader = "") {
    const FuncNode from = outline_.nodes[original];
    FuncNode copy{.kind = kind, .name = outline_.new_name(from.name + "_in"), .dimensions = from.dimensions};
    outline_.taken.insert(copy.name);
    ScheduleWriter binding;
    binding.bind(copy.name, from.name).add("in", reader);
    copy.binding = binding.text();
    copy.reads = {{.node = original}};
    for (int d = 0; d < std::ssize(from.dimensions); ++d) copy.reads[0].indices.push_back({.dimension = d});
    copy.element_bytes = from.element_bytes;
    copy.is_padded = from.is_padded;
    copy.is_bounded = from.is_bounded;
    return add(copy);
  }

  void add_input(const Halide::Parameter& input) {
    FuncNode node{.kind = FuncNode::Kind::input, .name = spelt(input.name()), .element_bytes = input.type().bytes()};
    for (const Range& range : arguments_.buffers.at(input.name()).region) {
      node.dimensions.push_back({fmt::format("_{}", node.dimensions.size()), range.extent});
    }
    sources_[input.name()] = add_copy(add(node), FuncNode::Kind::staging);
  }

  void add_func(const ir::Function& func) {
    FuncNode node{.name = spelt(func.name()), .element_bytes = 0, .is_output = graph_.is_output(func)};
    for (int d = 0; d < func.dimensions(); ++d) {
      const std::int64_t extent = regions_.contains(func.name()) ? regions_.at(func.name())[d].extent : 1;
      node.is_bounded &= extent < unbounded_extent / 4;
      node.dimensions.push_back({spelt(func.args()[d]), std::clamp<std::int64_t>(extent, 1, 1 << 30)});
    }
    for (const Halide::Type& type : func.output_types()) {
      node.element_bytes += type.bytes();
      node.is_float |= type.is_float();
    }
    node.is_extern = func.has_extern_definition();
    node.is_padded = !node.is_extern && func.updates().empty();
    if (node.is_extern) {
      for (const ir::Function& callee : callees(func)) node.reads.push_back({sources_.at(callee.name())});
    } else {
      const std::vector<ir::Definition> stages = stages_of(func);
      for (int stage = 0; stage < std::ssize(stages); ++stage) add_stage(node, func, stages[stage], stage);
    }
    const int place = sources_[func.name()] = places_[func.name()] = add(node);
    if (!node.updates.empty() && !node.is_output) sources_[func.name()] = add_copy(place, FuncNode::Kind::result);
  }

  void add_stage(FuncNode& node, const ir::Function& func, const ir::Definition& definition, int stage) {
    node.operations = own_operations(definition.values());
    if (stage > 0) node.updates.push_back(update_of(func, definition));
    for (const Expr& index : definition.args()) note_indices(node, index);
    std::map<std::string, std::size_t> found;
    for_each_read(definition, [&](const ir::Call* call) {
      if (!sources_.contains(call->name)) return;
      std::vector<Index> indices;
      for (const Expr& index : call->args) {
        indices.push_back(index_of(index, func));
        note_indices(node, index);
      }
      note_edges(node, call, func);
      const auto [entry, is_new] = found.try_emplace(call->name, node.reads.size());
      if (is_new) node.reads.push_back({source_for(call->name, node, stage), stage, 0, indices});
      Read& read = node.reads[entry->second];
      ++read.sites;
      for (std::size_t d = 0; d < indices.size(); ++d) {
        const bool is_alike = read.indices[d].dimension == indices[d].dimension;
        read.indices[d].is_same &= is_alike && indices[d].is_same;
        read.indices[d].is_shift &= is_alike && indices[d].is_shift;
      }
    });
  }

  /// Returns the node that a read goes to. A first update gets its own wrapper of an operand that has other readers.
  int source_for(const std::string& name, const FuncNode& reader, int stage) {
    const int source = sources_.at(name);
    const bool is_shared = stage == 1 && outline_.nodes[source].kind == FuncNode::Kind::func && readers_[name] > 1;
    return is_shared ? add_copy(source, FuncNode::Kind::staging, reader.name) : source;
  }

  void note_edges(FuncNode& node, const ir::Call* call, const ir::Function& reader) {
    if (reader.args().empty()) return;
    ir::Scope<ir::Interval> anywhere;
    anywhere.push(reader.args()[0], ir::Interval::everything());
    const bool is_padded = outline_.nodes[sources_.at(call->name)].is_padded;
    for (std::size_t d = 0; d < call->args.size(); ++d) {
      const Expr index = ir::common_subexpression_elimination(call->args[d]);
      if (!ir::expr_uses_var(index, reader.args()[0]) || reads_data(index)) continue;
      const bool is_clamped = ir::bounds_of_expr_in_scope(index, anywhere).is_bounded();
      outline_.has_clamps |= is_clamped;
      node.is_padded &= is_clamped || (d == 0 && is_padded);
    }
  }

  void note_indices(FuncNode& node, const Expr& index) {
    for_each_node<ir::Call>(index, [&](const ir::Call* call) {
      if (!places_.contains(call->name)) return;
      outline_.nodes[places_.at(call->name)].decides_index = true;
      if (call->type.is_float()) node.decides_index = true;
    });
  }

  /// What a Func that decides an index reads decides that index too, unless the read is a lookup in a table.
  static bool feeds_index(const FuncNode& reader, const Read& read) {
    return reader.decides_index &&
           std::ranges::all_of(read.indices, [](const Index& index) { return index.dimension >= 0 || index.is_same; });
  }

  Update update_of(const ir::Function& func, const ir::Definition& definition) const {
    Update update;
    for (int d = 0; d < func.dimensions(); ++d) {
      const auto* var = definition.args()[d].as<ir::Variable>();
      if (var != nullptr && var->name == func.args()[d]) update.dimensions.push_back(d);
    }
    for (const ir::ReductionVariable& rvar : definition.schedule().rvars()) {
      const Affine extent = IterationSpace(arguments_).evaluate(ir::common_subexpression_elimination(rvar.extent));
      update.reductions.push_back({spelt(spelling(rvar.var, func)), std::max<std::int64_t>(extent.base, 1)});
    }
    update.is_in_place = std::ssize(update.dimensions) == func.dimensions();
    if (!update.reductions.empty()) {
      // Halide's rfactor needs the operation in its own table as well.
      const ir::AssociativeOp operation = ir::prove_associativity(func.name(), definition.args(), definition.values());
      update.can_factor = operation.associative() && laws_of(func, definition) == ReductionLaws::commutative;
    }
    return update;
  }

  const FuncGraph graph_;
  const ArgumentValues arguments_;
  Outline outline_;
  std::map<std::string, Region> regions_;
  std::map<std::string, int> readers_;
  std::map<std::string, int> places_;   ///< Each Func's index among the nodes.
  std::map<std::string, int> sources_;  ///< The node that reads of each name go to, which may be a wrapper.
  std::vector<MatrixKernel> kernels_;
};

}  // namespace

double FuncNode::points() const {
  double points = 1;
  for (const Loop& loop : dimensions) points *= static_cast<double>(loop.extent);
  return points;
}

double FuncNode::points_of(int stage) const {
  if (stage == 0) return points();
  double points = 1;
  for (const int d : updates[stage - 1].dimensions) points *= static_cast<double>(dimensions[d].extent);
  for (const Loop& loop : updates[stage - 1].reductions) points *= static_cast<double>(loop.extent);
  return points;
}

std::vector<std::string> FuncNode::reduction_names(int stage) const {
  std::vector<std::string> names;
  if (stage > 0) std::ranges::transform(updates[stage - 1].reductions, std::back_inserter(names), &Loop::name);
  return names;
}

std::string Outline::new_name(std::string wanted) const {
  std::erase_if(wanted, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  while (taken.contains(wanted) || spelt(wanted) != wanted) wanted += "_";
  return wanted;
}

Outline outline_of(const Task& task) try { return Outliner(task).outline(); } catch (const Halide::Error& error) {
  fail_internal("cannot outline {}: {}", task.algorithm.name(), message_of(error));
}

}  // namespace weft::tune
