#include "dsl/kernel/tensor_core/match/buffer_access.h"

#include <algorithm>
#include <numeric>

namespace weft::tensor_core {
namespace {

/// How far an index moves with a step of a variable. Undefined if that varies.
Expr step_of(const Expr& index, int variable) {
  if (is_launch_constant(index)) return 0;
  if (const auto own = as_variable(index)) return *own == variable ? 1 : 0;
  const auto combine = [&](const auto* node, int sign) {
    const Expr a = step_of(node->a, variable), b = step_of(node->b, variable);
    return a.defined() && b.defined() ? a + sign * b : Expr();
  };
  if (const auto* add = index.as<ir::Add>()) return combine(add, 1);
  if (const auto* sub = index.as<ir::Sub>()) return combine(sub, -1);
  const auto* mul = index.as<ir::Mul>();
  if (!mul || (!is_launch_constant(mul->a) && !is_launch_constant(mul->b))) return {};
  const Expr step = step_of(is_launch_constant(mul->a) ? mul->b : mul->a, variable);
  return step.defined() ? step * (is_launch_constant(mul->a) ? mul->a : mul->b) : Expr();
}

Expr wide(const Expr& value) { return Halide::cast<std::int64_t>(value); }

/// Whether a buffer's constraints leave a gap between one dimension and the next.
bool has_known_gap(const Halide::Parameter& buffer, int inner, int outer) {
  if (!buffer.defined()) return false;
  const Expr stride = buffer.stride_constraint(inner), extent = buffer.extent_constraint(inner);
  const Expr next = buffer.stride_constraint(outer);
  return stride.defined() && extent.defined() && next.defined() && !ir::can_prove(stride * extent == next);
}

}  // namespace

BufferAccess::BufferAccess(Expr call, Expr exists) : call_(std::move(call)), exists_(std::move(exists)) {
  for (const Expr& index : this->call().args) {
    std::optional<Point>& steps = steps_.emplace_back();
    if (!step_of(index, 0).defined()) continue;
    steps.emplace();
    for (int variable = 0; variable < axis::variables; ++variable)
      (*steps)[variable] = uses_variable(index, variable) ? ir::simplify(step_of(index, variable)) : 0;
  }
}

BufferAccess BufferAccess::decoded(const Expr& load, Expr value) {
  BufferAccess access(load);
  access.value_ = std::move(value);
  std::ranges::fill(access.steps_, std::nullopt);
  return access;
}

BufferAccess BufferAccess::rewritten(const std::function<Expr(const Expr&)>& rewrite) const {
  return is_decoded() ? decoded(rewrite(call_), rewrite(value_)) : BufferAccess(rewrite(call_), rewrite(exists_));
}

std::vector<int> BufferAccess::storage_order() const {
  std::vector<int> order(steps_.size());
  std::iota(order.begin(), order.end(), 0);
  if (call().func.defined()) {
    const ir::Function func(call().func);
    std::ranges::transform(func.schedule().storage_dims(), order.begin(), [&](const ir::StorageDim& dim) {
      return static_cast<int>(std::ranges::find(func.args(), dim.var) - func.args().begin());
    });
  } else if (const Halide::Parameter& buffer = call().param; buffer.defined()) {
    std::ranges::stable_partition(order, [&](int d) { return ir::is_const_one(buffer.stride_constraint(d)); });
  }
  return order;
}

bool BufferAccess::is_affine() const {
  return ir::is_const_one(exists_) && std::ranges::all_of(steps_, &std::optional<Point>::has_value);
}

bool BufferAccess::uses(int variable) const {
  if (is_decoded()) return uses_variable(value_, variable);
  for (std::size_t d = 0; d < steps_.size(); ++d) {
    if (steps_[d] ? !ir::is_const_zero((*steps_[d])[variable]) : uses_variable(call().args[d], variable)) return true;
  }
  return uses_variable(exists_, variable);
}

bool BufferAccess::follows(int axis) const {
  for (int level = 0; level < axis::levels; ++level) {
    if (uses(axis::variable(axis, level))) return true;
  }
  return false;
}

bool BufferAccess::is_indirect_along(int axis) const {
  bool is_indirect = false;
  for (const Expr& index : call().args)
    for_each_node<ir::Call>(index,
                            [&](const ir::Call* call) { is_indirect |= as_load(call) && moves_along(call, axis); });
  return is_indirect;
}

bool BufferAccess::is_contiguous(int variable) const {
  if (steps_.empty()) return false;
  const int innermost = storage_order()[0];
  for (int d = 0; d < std::ssize(steps_); ++d) {
    const bool suits = steps_[d] ? ir::is_const((*steps_[d])[variable], d == innermost ? 1 : 0)
                                 : d != innermost && !uses_variable(call().args[d], variable);
    if (!suits) return false;
  }
  return true;
}

std::optional<BufferAccess::Choice> BufferAccess::choice() const {
  if (is_decoded() || std::ranges::count(steps_, false, &std::optional<Point>::has_value) != 1) return std::nullopt;
  const auto d = std::ranges::find(steps_, false, &std::optional<Point>::has_value) - steps_.begin();
  for (const int axis : {axis::row, axis::column, axis::depth}) {
    if (moves_along(call().args[d], axis)) return std::nullopt;
  }
  for (const int axis : {axis::first_batch, axis::first_batch + 1}) {
    const auto moves = [&](const Expr& index) { return &index != &call().args[d] && moves_along(index, axis); };
    if (std::ranges::none_of(call().args, moves)) return Choice{static_cast<int>(d), axis};
  }
  return std::nullopt;
}

/// Whether the axis's variables index dimensions that follow each other in memory.
bool BufferAccess::has_adjacent_levels(const Region& region, int axis) const {
  std::vector<int> order = storage_order();
  std::erase_if(order, [&](int d) { return is_launch_constant(call().args[d]); });
  const auto first = std::ranges::find_if(order, [&](int d) { return as_variable(call().args[d]) == axis; });
  if (order.end() - first < region.levels(axis)) return false;
  for (int level = 1; level < region.levels(axis); ++level) {
    if (as_variable(call().args[first[level]]) != axis::variable(axis, level)) return false;
    if (has_known_gap(call().param, first[level - 1], first[level])) return false;
  }
  return true;
}

bool BufferAccess::is_matrix(const Region& region) const {
  const std::optional<Choice> chosen = choice();
  if (!ir::is_const_one(exists_) || (!is_affine() && !chosen)) return false;
  for (int axis = 0; axis < axis::count; ++axis) {
    const bool is_strided = follows(axis) && (!chosen || chosen->axis != axis);
    if (is_strided && region.levels(axis) > 1 && !has_adjacent_levels(region, axis)) return false;
  }
  return true;
}

Expr BufferAccess::variable_stride(int variable) const {
  Expr total = wide(0);
  for (int d = 0; d < std::ssize(steps_); ++d) {
    if (steps_[d]) total += wide((*steps_[d])[variable]) * stride(d);
  }
  return total;
}

/// The stride of the first level that has several points.
Expr BufferAccess::axis_stride(const Region& region, int axis) const {
  Expr result = variable_stride(axis);
  for (int level = region.levels(axis) - 1; region.levels(axis) > 1 && level >= 0; --level) {
    const int variable = axis::variable(axis, level);
    result = Halide::select(region.extent[variable] > 1, variable_stride(variable), result);
  }
  return result;
}

std::vector<Expr> BufferAccess::view(const Region& region, int rows, int columns) const {
  const std::optional<Choice> chosen = choice();
  std::vector<Expr> indices;
  for (const Expr& index : call().args) indices.push_back(at_point(index, region.min));
  if (chosen) indices[chosen->dimension] = min(chosen->dimension);
  std::vector<Expr> words = {address_of(indices)};
  for (const int axis : {rows, columns, axis::first_batch, axis::first_batch + 1})
    words.push_back(chosen && chosen->axis == axis ? stride(chosen->dimension) : axis_stride(region, axis));
  return words;
}

bool BufferAccess::spans_levels(const Region& region) const {
  for (int axis = 0; axis < axis::count; ++axis) {
    if (region.levels(axis) > 1 && follows(axis)) return true;
  }
  return false;
}

Expr BufferAccess::has_even_strides(const Region& region) const {
  Expr even = ir::const_true();
  if (!spans_levels(region)) return even;
  for (int axis = 0; axis < axis::count; ++axis) {
    Expr expected = axis_stride(region, axis);
    for (int level = 0; region.levels(axis) > 1 && level < region.levels(axis); ++level) {
      const int variable = axis::variable(axis, level);
      even = even && (region.extent[variable] <= 1 || variable_stride(variable) == expected);
      expected *= wide(region.extent[variable]);
    }
  }
  return even;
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

Expr BufferAccess::clamped(int dimension, const Expr& index) const {
  return Halide::clamp(index, Halide::cast<int>(min(dimension)),
                       Halide::cast<int>(min(dimension) + field(ir::Call::buffer_get_extent, dimension) - 1));
}

Expr BufferAccess::address_of(const std::vector<Expr>& indices) const {
  Expr offset = wide(0);
  for (int d = 0; d < static_cast<int>(indices.size()); ++d) offset += (wide(indices[d]) - min(d)) * stride(d);
  return field(ir::Call::buffer_get_device, -1) + offset * call().type.bytes();
}

}  // namespace weft::tensor_core
