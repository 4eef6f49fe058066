#include "dsl/kernel/tensor_core/match/buffer_access.h"

#include <algorithm>

namespace weft::tensor_core {
namespace {

// A name from a generator or a schedule cannot contain a dot, so these prefixes cannot collide with one.
constexpr std::string_view axis_prefix = "tensor_core.axis.";
constexpr std::string_view accumulator_prefix = "tensor_core.sum.";

std::optional<int> number_after(std::string_view prefix, const Expr& expr) {
  const auto* variable = expr.as<ir::Variable>();
  if (!variable || !variable->name.starts_with(prefix)) return std::nullopt;
  return variable->name.back() - '0';
}

/// How far an index moves with a step along an axis. Undefined if that varies.
Expr step_of(const Expr& index, int axis) {
  if (is_launch_constant(index)) return 0;
  if (const auto own = as_axis(index)) return *own == axis ? 1 : 0;
  const auto combine = [&](const auto* node, int sign) {
    const Expr a = step_of(node->a, axis), b = step_of(node->b, axis);
    return a.defined() && b.defined() ? a + sign * b : Expr();
  };
  if (const auto* add = index.as<ir::Add>()) return combine(add, 1);
  if (const auto* sub = index.as<ir::Sub>()) return combine(sub, -1);
  const auto* mul = index.as<ir::Mul>();
  if (!mul || (!is_launch_constant(mul->a) && !is_launch_constant(mul->b))) return {};
  const Expr step = step_of(is_launch_constant(mul->a) ? mul->b : mul->a, axis);
  return step.defined() ? step * (is_launch_constant(mul->a) ? mul->a : mul->b) : Expr();
}

Expr wide(const Expr& value) { return Halide::cast<std::int64_t>(value); }

int innermost_dimension(const ir::Call& call) {
  if (call.func.defined()) {
    const ir::Function func(call.func);
    return static_cast<int>(std::ranges::find(func.args(), func.schedule().storage_dims()[0].var) -
                            func.args().begin());
  }
  for (int d = 0; call.param.defined() && d < call.param.dimensions(); ++d) {
    if (ir::is_const_one(call.param.stride_constraint(d))) return d;
  }
  return 0;
}

}  // namespace

Expr axis_variable(int axis) {
  return ir::Variable::make(Halide::Int(32), std::string(axis_prefix) + std::to_string(axis));
}

Expr accumulator_variable(int product) {
  return ir::Variable::make(Halide::Float(32), std::string(accumulator_prefix) + std::to_string(product));
}

std::optional<int> as_axis(const Expr& expr) { return number_after(axis_prefix, expr); }

std::optional<int> as_accumulator(const Expr& expr) { return number_after(accumulator_prefix, expr); }

Expr at_point(const Expr& expr, const Point& point) {
  return Rewriter([&](const Expr& part) {
           const auto axis = as_axis(part);
           return axis ? point[*axis] : Expr();
         })
      .mutate(expr);
}

Expr replaced(const Expr& part, const Expr& replacement, const Expr& expr) {
  return Rewriter([&](const Expr& each) { return ir::graph_equal(each, part) ? replacement : Expr(); }).mutate(expr);
}

bool is_launch_constant(const Expr& expr) {
  bool fixed = true;
  Rewriter([&](const Expr& part) {
    fixed &= !as_axis(part) && !as_accumulator(part) && !as_load(part);
    return Expr();
  }).mutate(expr);
  return fixed;
}

bool moves_along(const Expr& expr, int axis) {
  bool moves = false;
  for_each_node<ir::Variable>(expr, [&](const ir::Variable* variable) { moves |= as_axis(variable) == axis; });
  return moves;
}

const ir::Call* as_load(const Expr& expr) {
  const auto* call = expr.as<ir::Call>();
  return call && (call->call_type == ir::Call::Image || call->call_type == ir::Call::Halide) ? call : nullptr;
}

BufferAccess::BufferAccess(Expr call) : call_(std::move(call)) {
  for (const Expr& index : this->call().args) {
    Point& steps = steps_.emplace_back();
    for (int axis = 0; axis < axis::count; ++axis) {
      const Expr step = step_of(index, axis);
      affine_ &= step.defined();
      if (affine_) steps[axis] = ir::simplify(step);
    }
  }
}

bool BufferAccess::follows(int axis) const {
  return std::ranges::any_of(steps_, [&](const Point& steps) { return !ir::is_const_zero(steps[axis]); });
}

bool BufferAccess::is_contiguous(int axis) const {
  for (int d = 0; d < static_cast<int>(steps_.size()); ++d) {
    if (!ir::is_const(steps_[d][axis], d == innermost_dimension(call()) ? 1 : 0)) return false;
  }
  return !steps_.empty();
}

std::vector<Expr> BufferAccess::view(const Point& origin, int rows, int columns) const {
  std::vector<Expr> indices;
  for (const Expr& index : call().args) indices.push_back(at_point(index, origin));
  std::vector<Expr> words = {address_of(indices)};
  for (const int axis : {rows, columns, axis::first_batch, axis::first_batch + 1}) {
    Expr stride = wide(0);
    for (int d = 0; d < static_cast<int>(steps_.size()); ++d) {
      stride += wide(steps_[d][axis]) * field(ir::Call::buffer_get_stride, d);
    }
    words.push_back(stride);
  }
  return words;
}

std::vector<Expr> BufferAccess::layout() const {
  std::vector<Expr> words = {address_of(std::vector<Expr>(steps_.size(), 0))};
  for (int d = 0; d < static_cast<int>(steps_.size()); ++d) words.push_back(field(ir::Call::buffer_get_stride, d));
  return words;
}

/// Reads a field of the buffer's descriptor. A negative `dimension` stands for the device address.
Expr BufferAccess::field(const char* getter, int dimension) const {
  const bool of_tuple = call().func.defined() && ir::Function(call().func).outputs() > 1;
  const std::string name = call().name + (of_tuple ? "." + std::to_string(call().value_index) : "") + ".buffer";
  std::vector<Expr> args = {
      ir::Variable::make(Halide::type_of<halide_buffer_t*>(), name, call().image, call().param, {})};
  if (dimension >= 0) args.emplace_back(dimension);
  return wide(ir::Call::make(dimension < 0 ? Halide::UInt(64) : Halide::Int(32), getter, args, ir::Call::Extern));
}

Expr BufferAccess::address_of(const std::vector<Expr>& indices) const {
  Expr offset = wide(0);
  for (int d = 0; d < static_cast<int>(indices.size()); ++d) {
    offset += (wide(indices[d]) - field(ir::Call::buffer_get_min, d)) * field(ir::Call::buffer_get_stride, d);
  }
  return field(ir::Call::buffer_get_device, -1) + offset * call().type.bytes();
}

}  // namespace weft::tensor_core
