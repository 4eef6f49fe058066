#include "dsl/kernel/algorithm/infer_extents.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/access_range.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "runtime/kernel/formula.h"

namespace weft {
namespace {

using Halide::Parameter;

struct Axis {
  Parameter buffer;
  int index = 0;

  Expr field(const char* name) const {
    return ir::Variable::make(Halide::Int(32), fmt::format("{}.{}.{}", buffer.name(), name, index), buffer);
  }
  Expr extent() const { return field("extent"); }
  bool is_read_by(const Expr& expr, const char* name = "extent") const {
    return expr.defined() && ir::expr_uses_var(expr, field(name).as<ir::Variable>()->name);
  }
};

/// An input's dimension whose index depends on a given dimension of an output.
struct TiedInput {
  Axis input;
  AccessRange access;
};

/// A range of an output's coordinates.
struct OutputRange {
  Expr min, extent;
};

Expr narrow(std::int64_t value) { return static_cast<int>(value); }

std::optional<std::int64_t> constant(const Expr& expr) {
  return expr.defined() ? ir::as_const_int(ir::simplify(expr)) : std::nullopt;
}

/// The number of choices, if the output is a `mux` over this dimension, as when it computes each channel separately.
Expr count_of_choices(const ir::Function& output, int d) {
  std::set<int> counts;
  for (const Expr& value : output.values()) {
    for_each_node<ir::Call>(*value.get(), [&](const ir::Call* call) {
      const auto* index = call->is_intrinsic(ir::Call::mux) ? call->args[0].as<ir::Variable>() : nullptr;
      if (index != nullptr && index->name == output.args()[d]) counts.insert(static_cast<int>(call->args.size()) - 1);
    });
  }
  return counts.size() == 1 ? Expr(*counts.begin()) : Expr();
}

class ExtentInference {
 public:
  ExtentInference(Signature& signature, const FuncGraph& graph) : signature_(signature), graph_(graph) {
    std::vector<Parameter> buffers = graph.inputs;
    std::ranges::stable_sort(buffers, std::greater(), &Parameter::dimensions);  // As --size chooses.
    for (const Parameter& buffer : buffers) {
      for (int d = 0; d < buffer.dimensions(); ++d) inputs_.push_back({buffer, d});
    }
  }

  void run(const BoundExtents& bounds) {
    for (std::size_t place = 0; place < graph_.outputs.size(); ++place) {
      const ir::Function& output = graph_.outputs[place];
      for (int d = 0; d < output.dimensions(); ++d) {
        const Axis first{output.output_buffers()[0], d};
        const auto bound = bounds.find({place, d});
        infer(output, first, bound == bounds.end() ? ConstantBound{0, 1, true} : bound->second);
        for (int i = 1; i < output.outputs(); ++i) {
          Dimension& element = rule({output.output_buffers()[i], d});
          element.min = formula_of(first.field("min"));
          element.extent = formula_of(first.extent());
          element.extent_is_required = true;
        }
      }
    }
    const std::map<InputAxis, AccessRange> accesses = fixed_access_ranges(graph_);
    for (const Axis& input : inputs_) {
      const auto found = accesses.find({input.buffer.name(), input.index});
      if (found != accesses.end() && found->second.is_exact())
        suggest(input, found->second.high + 1 - min_of(input), true);
    }
  }

 private:
  Dimension& rule(const Axis& axis) {
    return std::ranges::find(signature_, axis.buffer.name(), &Argument::name)->dimensions[axis.index];
  }

  Expr min_of(const Axis& axis) {
    const std::optional<Formula>& min = rule(axis).min;
    if (!min || axis.is_read_by(axis.buffer.min_constraint(axis.index), "min")) return 0;
    return min->op == Formula::Op::constant ? narrow(min->value) : axis.field("min");
  }

  std::optional<std::int64_t> at_estimates(const Expr& expr) {
    return constant(Rewriter([&](const Expr& part) -> Expr {
                      const auto* variable = part.as<ir::Variable>();
                      const std::optional<Formula> field = variable ? formula_of(part) : std::nullopt;
                      if (!field) return {};
                      const Argument& argument = *std::ranges::find(signature_, field->argument, &Argument::name);
                      if (field->op == Formula::Op::scalar) {
                        return argument.default_value ? ir::make_const(part.type(), *argument.default_value) : Expr();
                      }
                      if (field->op == Formula::Op::min) return 0;
                      const std::optional<std::int64_t>& estimate = argument.dimensions[field->value].estimate;
                      return field->op == Formula::Op::extent && estimate ? narrow(*estimate) : Expr();
                    }).mutate(expr));
  }

  /// Suggests an extent for an input that has none. `is_least` means that any larger extent would also work.
  void suggest(const Axis& input, Expr extent, bool is_least) {
    Dimension& dimension = rule(input);
    extent = ir::simplify(extent);
    if (dimension.extent || leaders_.contains(&dimension) || input.is_read_by(extent)) return;
    const std::optional<std::int64_t> usual = at_estimates(extent);
    if (dimension.estimate && usual && usual != dimension.estimate) {
      if (!is_least || ir::is_const(extent)) return;
      extent = ir::simplify(extent + narrow(std::max<std::int64_t>(*dimension.estimate - *usual, 0)));
    }
    dimension.extent = formula_of(extent);
  }

  /// Inputs that are read without a clamp come first, since they limit the output's size.
  std::vector<TiedInput> ties_of(const ir::Function& output, int d) const {
    const std::map<InputAxis, AccessRange> accesses = access_ranges(graph_, output, d);
    std::vector<TiedInput> ties;
    for (const Axis& input : inputs_) {
      const auto found = accesses.find({input.buffer.name(), input.index});
      if (found != accesses.end() && found->second.follows) ties.push_back({input, found->second});
    }
    std::ranges::stable_sort(ties, std::greater(),
                             [](const TiedInput& tie) { return tie.access.is_exact() + (tie.access.scale > 0); });
    return ties;
  }

  /// The largest range of the output that the input suffices for, or under a clamp the range that it covers. The range
  /// starts at `min` if that is defined.
  OutputRange output_range(const TiedInput& tie, const Expr& min) {
    const Expr scale = narrow(tie.access.scale);
    const Expr divisor = narrow(tie.access.divisor);
    const Expr start = min_of(tie.input) * divisor;
    if (!tie.access.is_exact()) {
      return {min.defined() ? min : start / scale, (tie.input.extent() * divisor + scale - 1) / scale};
    }
    const Expr first =
        min.defined() ? min : Halide::max((start - tie.access.low + scale - 1) / scale, Halide::min(start / scale, 0));
    const Expr last = (start + tie.input.extent() * divisor - 1 - tie.access.high) / scale;
    return {first, last - first + 1};
  }

  /// The extent of the input that is needed to compute a range of the output.
  Expr needed(const TiedInput& tie, const OutputRange& range) {
    const Expr scale = narrow(tie.access.scale);
    const Expr divisor = narrow(tie.access.divisor);
    if (!tie.access.is_exact()) return (range.extent * scale + divisor - 1) / divisor;
    return ((range.min + range.extent - 1) * scale + tie.access.high) / divisor + 1 - min_of(tie.input);
  }

  /// If the output's fixed min makes it read negative coordinates of the input, lowers the input's min to cover them.
  void make_room(const TiedInput& tie, const Expr& min) {
    if (!min.defined() || !tie.access.is_exact() || rule(tie.input).min) return;
    const auto first = constant((min * narrow(tie.access.scale) + tie.access.low) / narrow(tie.access.divisor));
    if (first && *first < 0) rule(tie.input).min = Formula{.value = *first};
  }

  OutputRange by_indexing(const Axis& output, const std::vector<TiedInput>& ties, const Expr& fixed_min) {
    for (const TiedInput& tie : ties) make_room(tie, fixed_min);
    const TiedInput& leader = ties.front();
    Expr min = output_range(leader, fixed_min).min;
    for (const TiedInput& tie : ties) {
      if (tie.access.is_exact() && !fixed_min.defined()) min = Halide::max(min, output_range(tie, Expr()).min);
    }
    const OutputRange led{ir::simplify(min), output_range(leader, min).extent};
    OutputRange range = led;
    leaders_.insert(&rule(leader.input));
    for (const TiedInput& tie : ties) {
      if (&tie == &leader || tie.access.scale == 0) continue;
      suggest(tie.input, needed(tie, led), tie.access.is_exact());
      // An input that is read exactly like the leading one must be as large, and the kernel checks that.
      const bool alike = tie.access.is_exact() && ir::can_prove(needed(tie, led) == leader.input.extent());
      if (tie.access.is_exact() && !alike) range.extent = Halide::min(range.extent, output_range(tie, min).extent);
    }

    const std::optional<std::int64_t> estimate = rule(output).estimate;
    std::optional<std::int64_t>& of_input = rule(leader.input).estimate;
    if (estimate && !of_input) of_input = at_estimates(needed(leader, {range.min, narrow(*estimate)}));
    return range;
  }

  /// Infers the extent from a constraint that sets an input's extent to the output's plus a constant.
  Expr by_input_constraint(const Axis& output) const {
    for (const Axis& input : inputs_) {
      const Expr constraint = input.buffer.extent_constraint(input.index);
      if (!output.is_read_by(constraint)) continue;
      if (const auto halo = constant(constraint - output.extent())) return input.extent() - narrow(*halo);
    }
    return {};
  }

  void infer(const ir::Function& func, const Axis& output, const ConstantBound& given) {
    const OutputRange bound = given.is_multiple ? OutputRange() : OutputRange{narrow(given.min), narrow(given.extent)};
    Dimension& dimension = rule(output);
    const Expr constraint = output.buffer.extent_constraint(output.index);
    const bool is_constrained = dimension.extent && !output.is_read_by(constraint);
    if (is_constrained && dimension.min) return;

    const std::vector<TiedInput> ties = ties_of(func, output.index);
    OutputRange range = bound;
    if (!ties.empty() && ties.front().access.scale > 0) {
      range = by_indexing(output, ties, dimension.min ? min_of(output) : Expr());
      // A bound that equals the extent inferred at the estimates is only a scheduling hint. Any other bound is a crop.
      const std::optional<std::int64_t> usual = at_estimates(range.extent);
      if (bound.extent.defined() && usual && usual != constant(bound.extent)) range = bound;
      if (given.is_multiple && usual && *usual % given.extent != 0)
        range.extent = range.extent / narrow(given.extent) * narrow(given.extent);
    } else if (!bound.extent.defined() && ties.empty()) {
      range.extent = count_of_choices(func, output.index);
    }
    if (!dimension.min && range.min.defined() && constant(range.min) != 0)
      dimension.min = formula_of(ir::simplify(range.min));
    if (is_constrained) return;
    if (const Expr required = by_input_constraint(output); required.defined()) range.extent = required;
    // A constraint on the extent itself, such as being a multiple of 8, rounds what is inferred.
    if (range.extent.defined() && dimension.extent) {
      range.extent = ir::substitute(output.extent().as<ir::Variable>()->name, range.extent, constraint);
    }
    dimension.extent = range.extent.defined() ? formula_of(ir::simplify(range.extent)) : std::nullopt;
    dimension.extent_is_required = false;
  }

  Signature& signature_;
  const FuncGraph& graph_;
  std::vector<Axis> inputs_;
  std::set<const Dimension*> leaders_;  ///< The input dimensions that decide some output's extent.
};

}  // namespace

BoundExtents bound_extents(const FuncGraph& scheduled) {
  BoundExtents extents;
  for (std::size_t place = 0; place < scheduled.outputs.size(); ++place) {
    const ir::Function& output = scheduled.outputs[place];
    for (const ir::Bound& bound : output.schedule().bounds()) {
      const auto d = static_cast<int>(std::ranges::find(output.args(), bound.var) - output.args().begin());
      if (const auto extent = constant(bound.extent)) extents[{place, d}] = {constant(bound.min).value_or(0), *extent};
      const std::optional<Formula> rounded = formula_of(bound.extent.defined() ? ir::simplify(bound.extent) : Expr());
      const Formula own{Formula::Op::extent, d, output.output_buffers()[0].name()};
      if (const auto unit = rounded ? required_multiple(*rounded, own) : std::nullopt; unit > 0)
        extents[{place, d}] = {0, *unit, true};
    }
  }
  return extents;
}

Signature infer_extents(Signature signature, const FuncGraph& graph, const BoundExtents& bounds) {
  ExtentInference(signature, graph).run(bounds);
  return signature;
}

}  // namespace weft
