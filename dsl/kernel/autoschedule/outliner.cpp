// Reads an algorithm's Funcs into an Outline.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/first_extremum.h"
#include "dsl/kernel/algorithm/reduction_order.h"
#include "dsl/kernel/algorithm/scan.h"
#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/kernel/analysis/iteration_space.h"
#include "dsl/kernel/analysis/source_definitions.h"
#include "dsl/kernel/autoschedule/index_reader.h"
#include "dsl/kernel/autoschedule/inferences.h"
#include "dsl/kernel/autoschedule/matrix_kernels.h"
#include "dsl/kernel/autoschedule/storage.h"
#include "dsl/kernel/lower/operations.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/fail.h"

namespace weft::rules {
namespace {

/// In arithmetic instructions. A function of the math library is a range reduction and a polynomial.
constexpr double library_call = 20;

std::string spelt(const std::string& name) { return to_string(name_term(name)); }

/// Counts each distinct operation on values once, and none on indices.
double operations_of(const ir::Definition& definition) {
  struct Counter : ir::IRGraphVisitor {
    double count = 0;
    std::set<const ir::IRNode*> seen;

    void include(const Expr& part) override {
      const auto* call = part.as<ir::Call>();
      if ((call != nullptr && is_access(call)) || !seen.insert(part.get()).second) return;
      const auto* quotient = part.as<ir::Div>();
      const bool divides = quotient != nullptr && !ir::is_const(quotient->b);
      count += call != nullptr && call->is_extern() ? library_call
               : divides                            ? library_call / 2
               : is_operation(part)                 ? 1
                                                    : 0;
      part.accept(this);
    }
    using ir::IRGraphVisitor::include;
  } counter;
  for (const Expr& value : definition.values()) counter.include(value);
  return counter.count;
}

bool can_share_loops(const ir::Function& a, const ir::Function& b) {
  return a.outputs() == 1 && b.outputs() == 1 && a.args() == b.args() &&
         have_same_shape(a.output_buffers()[0], b.output_buffers()[0]);
}

std::int64_t divisor_of(const Expr& extent) {
  if (!extent.defined()) return 1;
  const ir::ModulusRemainder form = ir::modulus_remainder(extent);
  return std::max<std::int64_t>(1, std::gcd(form.modulus, form.remainder));
}

class Outliner {
 public:
  Outliner(const Algorithm& algorithm, Outline outline, const Problem& problem)
      : graph_(copy_unscheduled(algorithm.state().graph)),
        arguments_(bind_arguments(algorithm.state().signature, problem)),
        outline_(std::move(outline)) {
    for (ir::Function func : graph_.funcs) func.lock_loop_levels();
    std::map<std::string, Region> outputs;
    for (const ir::Function& output : graph_.outputs) outputs[output.name()] = layout_of(output).region;
    regions_ = SourceDefinitions(graph_, arguments_).regions_for(outputs);
    for (const auto& [name, value] : outline_.context.constants) outline_.taken.insert(name);
    for (const Halide::Parameter& buffer : graph_.inputs) outline_.taken.insert(buffer.name());
    for (const ir::Function& func : graph_.funcs) {
      outline_.taken.insert(func.name());
      if (func.has_extern_definition()) continue;
      for (const ir::Definition& stage : stages_of(func)) {
        for (const ir::Dim& loop : stage.schedule().dims()) outline_.taken.insert(spelling(loop.var, func));
      }
    }
  }

  Outline outline(const std::vector<MatrixKernel>& kernels) && {
    for (const Halide::Parameter& input : graph_.inputs) {
      if (input.is_buffer()) add_input(input);
    }
    for (const ir::Function& func : graph_.funcs) {
      const Halide::Parameter* input = input_read_by(func);
      if (input == nullptr || graph_.is_output(func) || !places_.contains(input->name())) {
        add_func(func);
        continue;
      }
      Node& node = outline_.nodes[places_[func.name()] = places_.at(input->name())];
      for (int d = 0; d < node.rank(); ++d) node.dimensions[d].name = spelt(func.args()[d]);
    }
    for (const Node& node : std::views::reverse(outline_.nodes)) {
      for (const Stage& stage : node.stages) {
        for (const Read& call : stage.calls) outline_.nodes[call.node].decides_index |= feeds_index(node, call);
      }
    }
    for (const MatrixKernel& kernel : kernels) {
      Node& product = outline_.nodes[places_.at(kernel.product)];
      product.matrix_directive = kernel.directive;
      product.has_wide_operands = kernel.has_wide_operands;
      for (const auto* names : {&kernel.members, &kernel.views}) {
        for (const std::string& member : *names) product.matrix_members.insert(spelt(member));
      }
      for (const std::string& operand : kernel.stored) product.matrix_operands.insert(spelt(operand));
    }
    infer_extents(outline_);
    find_lanes(outline_);
    if (std::ranges::all_of(graph_.outputs, std::bind_front(can_share_loops, graph_.outputs[0])))
      join_outputs(outline_);
    return std::move(outline_);
  }

 private:
  const BufferLayout& layout_of(const ir::Function& output) const {
    return arguments_.buffers.at(output.output_buffers()[0].name());
  }

  static void take_layout(Node& node, const Halide::Parameter& buffer, const BufferLayout& layout) {
    node.strides.assign(layout.strides.begin(), layout.strides.end());
    for (int d = node.rank() - 1; d >= 0; --d) {
      const Expr& extent = buffer.extent_constraint(d);
      node.dimensions[d].is_constant = node.dimensions[d].is_bounded = extent.defined() && ir::is_const(extent);
      node.dimensions[d].divisor = divisor_of(extent);
      if (node.strides[d] == 1 && node.dimensions[d].extent > 1) node.innermost = d;
    }
  }

  void add(const std::string& name, Node node) {
    places_[name] = static_cast<int>(outline_.nodes.size());
    outline_.nodes.push_back(std::move(node));
  }

  void add_input(const Halide::Parameter& input) {
    Node node{.kind = Node::Kind::input, .name = spelt(input.name()), .element_bytes = input.type().bytes()};
    const BufferLayout& layout = arguments_.buffers.at(input.name());
    for (const Range& range : layout.region)
      node.dimensions.push_back({fmt::format("_{}", node.rank()), static_cast<double>(range.extent)});
    take_layout(node, input, layout);
    node.is_stored = true;
    // A schedule can wrap an input only if Funcs read it through the one that Halide makes for that.
    node.can_be_wrapped = std::ranges::any_of(graph_.funcs, [&](const ir::Function& func) {
      return input_read_by(func) != nullptr && input_read_by(func)->same_as(input) && !graph_.is_output(func);
    });
    add(input.name(), std::move(node));
  }

  void add_func(const ir::Function& func) {
    Node node{.name = spelt(func.name()), .element_bytes = 0, .is_output = graph_.is_output(func)};
    for (int d = 0; d < func.dimensions(); ++d) {
      const std::int64_t extent = regions_.contains(func.name()) ? regions_.at(func.name())[d].extent : 1;
      node.is_bounded &= extent < unbounded_extent / 4;
      node.dimensions.push_back({spelt(func.args()[d]), std::clamp(static_cast<double>(extent), 1.0, 0x1p30)});
    }
    for (const Halide::Type& type : func.output_types()) {
      node.element_bytes += type.bytes();
      node.is_float |= type.is_float();
    }
    node.narrowest_bytes = node.is_float ? std::max(4, func.output_types()[0].bytes()) : func.output_types()[0].bytes();
    if (node.is_output) take_layout(node, func.output_buffers()[0], layout_of(func));
    node.is_bounded |= node.is_output;
    node.is_defined = !starts_undefined(func);
    for (Loop& loop : node.dimensions) loop.is_padded = !func.has_extern_definition();
    if (func.has_extern_definition()) {
      node.kind = Node::Kind::external;
      node.stages.emplace_back();
      for (const ir::Function& callee : callees(func)) outline_.nodes[places_.at(callee.name())].needs_root = true;
    } else {
      for (const ir::Definition& stage : stages_of(func)) node.stages.push_back(stage_of(node, func, stage));
    }
    add(func.name(), std::move(node));
  }

  Stage stage_of(Node& node, const ir::Function& func, const ir::Definition& definition) {
    Stage stage{.operations = operations_of(definition), .has_predicate = !definition.split_predicate().empty()};
    for (const Expr& value : definition.values())
      for_each_node<ir::Or>(value, [&](const ir::Or*) { stage.has_masks = !definition.is_init(); });
    std::vector<std::string> loops = func.args();
    for (const ir::ReductionVariable& rvar : definition.schedule().rvars()) {
      const Expr extent = ir::simplify(ir::common_subexpression_elimination(rvar.extent));
      stage.reductions.push_back({spelt(spelling(rvar.var, func)),
                                  std::max(1.0, static_cast<double>(IterationSpace(arguments_).evaluate(extent).base)),
                                  ir::is_const(extent) && ir::is_const(rvar.min),
                                  ir::find_constant_bound(extent, ir::Direction::Upper).defined(), divisor_of(extent)});
      loops.push_back(rvar.var);
    }
    IndexReader reader(loops, arguments_);
    const auto read = [&](const std::vector<Expr>& args) {
      Indices indices;
      for (const Expr& index : args) {
        indices.push_back(reader.read(index));
        note_index(node, index);
      }
      return indices;
    };
    std::vector<Expr> written;
    for (const Expr& index : definition.args()) written.push_back(ir::substitute_in_all_lets(index));
    stage.writes = read(written);
    for (int d = 0; d < func.dimensions(); ++d) {
      const auto* var = written[d].as<ir::Variable>();
      if (var != nullptr && var->name == func.args()[d]) stage.dimensions.push_back(d);
      node.dimensions[d].is_padded &= std::ranges::count(stage.dimensions, d) > 0;
    }
    for_each_read(definition, [&](const ir::Call* call) {
      if (!places_.contains(call->name)) return;
      add_read(stage.calls, {places_.at(call->name), read(call->args)});
      note_edges(node, call, func);
    });
    outline_.has_clamps |= reader.has_seen_clamp();
    if (const std::optional<Scan> scan = as_scan(func, definition))
      stage.scan = {scan->dimension, static_cast<int>(scan->step.size()), scan->rounds, scan->range()};
    if (as_first_extremum(func, definition)) {
      stage.is_commutative = stage.only_chooses = true;
      stage.can_factor = !reads_data(definition.predicate());
      return stage;
    }
    stage.is_commutative = !stage.reductions.empty() && laws_of(func, definition) == ReductionLaws::commutative;
    stage.can_be_atomic = stage.is_commutative && !as_fold(func, definition);
    // Halide's rfactor needs the operation in its own table as well, and tests a predicate before its own guard.
    stage.can_factor = stage.is_commutative && stage.terms() >= 16 && !reads_data(definition.predicate()) &&
                       suits_rfactor(func, definition);
    return stage;
  }

  void note_edges(Node& node, const ir::Call* call, const ir::Function& reader) const {
    const Node& operand = outline_.nodes[places_.at(call->name)];
    for (int d = 0; d < std::ssize(call->args); ++d) {
      const Expr index = ir::common_subexpression_elimination(call->args[d]);
      if (reads_data(index)) continue;
      for (int own = 0; own < node.rank(); ++own) {
        const bool is_passed_on = operand.dimensions[d].is_padded && (d == 0 || own > 0);
        if (is_passed_on || !ir::expr_uses_var(index, reader.args()[own])) continue;
        // A dimension grows at both ends, unless it is a later one, which only tails extend.
        ir::Scope<ir::Interval> anywhere;
        anywhere.push(reader.args()[own], {own == 0 ? ir::Interval::neg_inf() : 0, ir::Interval::pos_inf()});
        node.dimensions[own].is_padded &= ir::bounds_of_expr_in_scope(index, anywhere).is_bounded();
      }
    }
  }

  void note_index(Node& node, const Expr& index) {
    for_each_node<ir::Call>(index, [&](const ir::Call* call) {
      if (!places_.contains(call->name)) return;
      outline_.nodes[places_.at(call->name)].decides_index = true;
      if (call->type.is_float()) node.decides_index = true;
    });
  }

  /// What a Func that decides an index reads decides that index too, unless the read is a lookup in a table.
  static bool feeds_index(const Node& reader, const Read& call) {
    const auto is_lookup = [](const Index& index) { return index.used != 0 && !index.has_slope(); };
    return reader.decides_index && std::ranges::none_of(call.indices, is_lookup);
  }

  const FuncGraph graph_;
  const ArgumentValues arguments_;
  Outline outline_;
  std::map<std::string, Region> regions_;
  std::map<std::string, int> places_;
};

}  // namespace

Outline outline_of(const Algorithm& algorithm, const Target& target, const ScheduleContext& context,
                   const Problem& problem, const Premises& premises) try {
  Outline outline =
      Outliner(algorithm, {.api = target.api(), .context = context, .machine = problem.machine}, problem)
          .outline(premises.on_tensor_cores ? find_matrix_kernels(algorithm, target) : std::vector<MatrixKernel>());
  outline.guards_tails = premises.guards_tails;
  if (premises.is_step) outline.least_parallel_work /= 4;
  for (Node& node : outline.nodes) {
    const bool asks = premises.asks_to_round.contains(node.name);
    node.may_round = premises.all_may_round || premises.may_round.contains(node.name) || asks;
    node.asks_to_round = asks && node.is_float;
    if (premises.alignments.contains(node.name)) node.alignment = premises.alignments.at(node.name);
  }
  return outline;
} catch (const Halide::Error& error) {
  fail_internal("cannot outline {}: {}", algorithm.name(), message_of(error));
}

}  // namespace weft::rules
