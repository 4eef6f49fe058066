// The stages that work on each row of a tensor as a whole.

#include <Halide.h>

#include <map>
#include <string>
#include <vector>

#include "ops/arguments.h"
#include "ops/formulas.h"
#include "ops/reductions.h"

namespace weft {
namespace {

using Halide::Buffer;
using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::GeneratorInput;
using Halide::Var;

Expr pointwise(const std::string& op, const std::vector<Expr>& operands) {
  static const std::map<std::string, Expr (*)(const Expr&)> unary = {{"exp", ops::exp}, {"rsqrt", ops::rsqrt}};
  static const std::map<std::string, Expr (*)(const Expr&, const Expr&)> binary = {
      {"add", ops::add}, {"sub", ops::sub}, {"mul", ops::mul}, {"div", ops::div}};
  return operands.size() == 1 ? unary.at(op)(operands[0]) : binary.at(op)(operands[0], operands[1]);
}

struct RowReduction {
  ops::Reducer (*reducer)(const Halide::Type&);
  bool averages;
};

/// Null if a formula's op is not a reduction.
const RowReduction* row_reduction(const std::string& op) {
  static const std::map<std::string, RowReduction> reductions = {
      {"reduce_max", {ops::maximising, false}}, {"sum", {ops::summing, false}}, {"mean", {ops::summing, true}}};
  const auto found = reductions.find(op);
  return found == reductions.end() ? nullptr : &found->second;
}

/// An input whose type configure() can read, which Halide's own `type()` refuses.
class RowsInput : public GeneratorInput<Buffer<void, 3>> {
 public:
  using GeneratorInput::GeneratorInput;

  Halide::Type given_type() const {
    ops::require(gio_types_defined(), name() + ".type must be given");
    return types_[0];
  }
};

/// `x` is rows × width, or batches × rows × width.
template <class Derived>
class Rows : public Halide::Generator<Derived> {
 public:
  RowsInput x{"x"};

  const Var column{"column"}, row{"row"}, batch{"batch"};
  const std::vector<int> estimates = {4096, 1024, 1};

  /// Defines `value` and a Func for each step, and returns the result. A step that is the same all along a row has no
  /// `column`.
  Expr define(const ops::Formula& formula, const Expr& element, const std::map<std::string, Expr>& scalars = {}) {
    ops::require_float(x, "x");
    ops::start_at_zero(x, estimates);
    std::map<std::string, Func> funcs;
    const auto read = [&](const std::string& name, const Expr& at) -> Expr {
      if (scalars.contains(name)) return scalars.at(name);
      const Func& func = funcs.at(name);
      return func.dimensions() == 3 ? func(at, row, batch) : func(row, batch);
    };
    const auto add = [&](const std::string& name, const Expr& value, bool along_row) {
      Func func(name);
      func(along_row ? std::vector{column, row, batch} : std::vector{row, batch}) = value;
      funcs.emplace(name, func);
    };
    add("value", cast<float>(element), true);
    for (const ops::FormulaStep& step : formula) {
      if (const RowReduction* reduction = row_reduction(step.op)) {
        add(step.name, reduce(step.name, *reduction, funcs.at(step.inputs[0])), false);
        continue;
      }
      std::vector<Expr> operands;
      bool along_row = false;
      for (const std::string& input : step.inputs) {
        operands.push_back(read(input, column));
        along_row |= funcs.contains(input) && funcs.at(input).dimensions() == 3;
      }
      add(step.name, pointwise(step.op, operands), along_row);
    }
    return read(formula.back().name, column);
  }

  template <class Argument>
  void shape_like_x(Argument& argument) {
    ops::set_shape(argument, {x.dim(0).extent(), x.dim(1).extent(), x.dim(2).extent()}, estimates);
  }

 private:
  friend Derived;
  Rows() = default;

  /// There are enough lanes for a few vectors on the CPU, and for a block's threads on a GPU.
  Expr reduce(const std::string& name, const RowReduction& reduction, const Func& terms) {
    const bool on_gpu = this->get_target().has_gpu_feature();
    const ops::Reducer reducer = reduction.reducer(Halide::Float(32));
    const Expr total =
        ops::reduce(name, reducer, {row, batch}, {x.width()}, {.lanes = on_gpu ? 512 : 32, .masks_rest = on_gpu},
                    [&](const std::vector<Expr>& position) { return terms(position[0], row, batch); });
    return reduction.averages ? total / cast<float>(x.width()) : total;
  }
};

class Softmax : public Rows<Softmax> {
 public:
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    output(column, row, batch) = cast(x.type(), define(ops::softmax(), x(column, row, batch)));
    shape_like_x(output);
  }
};

/// With `add_residual` it normalises x + residual, as rounded to x's type, and writes that to `sum` too.
class RmsNorm : public Rows<RmsNorm> {
 public:
  GeneratorParam<bool> add_residual{"add_residual", false};
  Input<Buffer<void, 1>> gain{"gain"};
  Input<float> eps{"eps", 1e-5F};
  Output<Buffer<void, 3>> output{"output"};

  void configure() {
    if (!add_residual) return;
    residual_ = add_input<Buffer<>>("residual", x.given_type(), 3);
    sum_ = add_output<Buffer<>>("sum", x.given_type(), 3);
  }

  void generate() {
    ops::require_float(gain, "gain");
    Expr element = x(column, row, batch);
    if (add_residual) {
      element = cast(x.type(), ops::add(cast<float>(element), cast<float>((*residual_)(column, row, batch))));
      (*sum_)(column, row, batch) = element;
      shape_like_x(*residual_);
      shape_like_x(*sum_);
    }
    const Expr normal = define(ops::rms_norm(), element, {{"eps", eps}});
    output(column, row, batch) = cast(x.type(), ops::mul(normal, cast<float>(gain(column))));
    ops::set_shape(gain, {x.dim(0).extent()}, estimates);
    shape_like_x(output);
  }

 private:
  Input<Buffer<>>* residual_ = nullptr;
  Output<Buffer<>>* sum_ = nullptr;
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Softmax, softmax)
HALIDE_REGISTER_GENERATOR(weft::RmsNorm, rms_norm)
