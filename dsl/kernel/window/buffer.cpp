#include "dsl/kernel/window/buffer.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/window/chain.h"

namespace weft::window {
namespace {

/// Replaces a field with its constraint if that is a constant, or another buffer's extent that is.
void fix(Expr& field, Expr constraint, const FuncGraph& graph) {
  if (!constraint.defined()) return;
  for (const Halide::Parameter& buffer : graph.buffers()) {
    for (int d = 0; d < buffer.dimensions(); ++d) {
      if (const Expr extent = buffer.extent_constraint(d); extent.defined())
        constraint = ir::substitute(fmt::format("{}.extent.{}", buffer.name(), d), extent, constraint);
    }
  }
  if (constraint = ir::simplify(constraint); ir::is_const(constraint)) field = constraint;
}

/// A vector of words is accessed at once, which needs it aligned.
std::pair<Expr, ir::ModulusRemainder> addressed(const Halide::Type& type, const Expr& index) {
  if (type.is_scalar()) return {index, {}};
  return {ir::Ramp::make(index * type.lanes(), ir::make_one(index.type()), type.lanes()), {type.lanes(), 0}};
}

}  // namespace

Buffer::Buffer(const ir::Call& read, const FuncGraph& graph)
    : name(read.name), type(read.type), parameter(read.param), image(read.image) {
  if (read.func.defined()) {
    describe(ir::Function(read.func), read.value_index, graph);
  } else {
    describe(static_cast<int>(read.args.size()), graph);
  }
}

Buffer::Buffer(const ir::Function& func, int value_index, const FuncGraph& graph)
    : type(func.output_types()[value_index]) {
  describe(func, value_index, graph);
}

void Buffer::describe(int rank, const FuncGraph& graph) {
  for (int d = 0; d < rank; ++d) {
    const auto field = [&](const char* which) {
      return ir::Variable::make(Halide::Int(32), fmt::format("{}.{}.{}", name, which, d), image, parameter, {});
    };
    Dimension& dimension = dimensions.emplace_back(Dimension{field("min"), field("extent"), field("stride")});
    if (!parameter.defined()) continue;
    fix(dimension.min, parameter.min_constraint(d), graph);
    fix(dimension.extent, parameter.extent_constraint(d), graph);
    fix(dimension.stride, parameter.stride_constraint(d), graph);
  }
}

void Buffer::describe(const ir::Function& func, int value_index, const FuncGraph& graph) {
  name = func.outputs() > 1 ? fmt::format("{}.{}", func.name(), value_index) : func.name();
  if (graph.is_output(func)) parameter = func.output_buffers()[value_index];
  describe(func.dimensions(), graph);
  if (parameter.defined()) return;
  const auto dimension_of = [&](const std::string& var) -> Dimension& {
    return dimensions[std::ranges::find(func.args(), var) - func.args().begin()];
  };
  for (const ir::Bound& bound : func.schedule().bounds()) {
    if (!bound.min.defined()) continue;
    fix(dimension_of(bound.var).min, bound.min, graph);
    fix(dimension_of(bound.var).extent, bound.extent, graph);
  }
  Expr stride = 1;
  for (const ir::StorageDim& stored : func.schedule().storage_dims()) {
    fix(dimension_of(stored.var).stride, stride, graph);
    if (stored.alignment.defined() || stored.bound.defined()) break;
    stride *= dimension_of(stored.var).extent;
  }
}

Expr Buffer::offset(int dimension, const Expr& coordinate, const Halide::Type& index_type) const {
  const Dimension& along = dimensions[dimension];
  return cast(index_type, max(min(coordinate - along.min, along.extent - 1), 0)) * cast(index_type, along.stride);
}

Expr Buffer::index(const std::vector<Expr>& point, const Halide::Type& index_type) const {
  Expr sum = ir::make_zero(index_type);
  for (int d = 0; d < std::ssize(point); ++d) sum += offset(d, point[d], index_type);
  return sum;
}

Expr Buffer::load(const Halide::Type& as, const Expr& index) const {
  const auto [at, alignment] = addressed(as, index);
  return ir::Load::make(as, name, at, image, parameter, ir::const_true(as.lanes()), alignment);
}

ir::Stmt Buffer::store(const Expr& value, const Expr& index) const {
  const auto [at, alignment] = addressed(value.type(), index);
  return ir::Store::make(name, value, at, parameter, ir::const_true(value.type().lanes()), alignment);
}

}  // namespace weft::window
