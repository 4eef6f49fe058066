#include "dsl/kernel/analysis/arguments.h"

#include "runtime/kernel/layout.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

BufferLayout layout_of(const Halide::Buffer<>& buffer) {
  BufferLayout layout;
  for (int d = 0; d < buffer.dimensions(); ++d) {
    layout.region.push_back({buffer.dim(d).min(), buffer.dim(d).extent()});
    layout.strides.push_back(buffer.dim(d).stride());
  }
  return layout;
}

Expr field_of(const BufferLayout& layout, const std::string& field) {
  for (std::size_t d = 0; d < layout.region.size(); ++d) {
    const std::string suffix = "." + std::to_string(d);
    if (field.ends_with(".min" + suffix)) return static_cast<int>(layout.region[d].min);
    if (field.ends_with(".extent" + suffix)) return static_cast<int>(layout.region[d].extent);
    if (field.ends_with(".stride" + suffix)) return static_cast<int>(std::min(layout.strides[d], max_coordinate));
  }
  return {};
}

}  // namespace

Expr ArgumentValues::value_of(const ir::Variable* variable) const {
  if (variable->image.defined()) return field_of(layout_of(variable->image), variable->name);
  if (const auto scalar = scalars.find(variable->name); scalar != scalars.end()) return scalar->second;
  const std::size_t field = variable->name.rfind('.', variable->name.rfind('.') - 1);
  const auto buffer = buffers.find(variable->name.substr(0, field));
  return buffer == buffers.end() ? Expr() : field_of(buffer->second, variable->name);
}

ArgumentValues bind_arguments(const Signature& signature, const Problem& problem) {
  Tensors given = problem.scalars;
  std::int64_t element = 0;  // Nothing reads the tensors, so any address will do.
  for (const Argument& argument : signature) {
    const auto shape = problem.shapes.find(argument.name);
    if (shape == problem.shapes.end()) continue;
    checked_bytes(argument.type, shape->second);
    given[argument.name] = Tensor::wrap(&element, argument.type, shape->second, dense_strides(shape->second));
  }
  const Labels no_labels;
  CallBinding binding(signature, given, no_labels);
  plan_layout(binding);

  ArgumentValues values;
  for (const BoundArgument& bound : binding.arguments()) {
    const Argument& argument = *bound.argument;
    if (bound.is(Argument::Kind::scalar)) {
      const double value = bound.tensor != nullptr ? bound.tensor->get({}) : *argument.default_value;
      values.scalars[argument.name] = ir::make_const(halide_type(argument.type), value);
      continue;
    }
    BufferLayout& layout = values.buffers[argument.name];
    layout.element_bytes = static_cast<int>(size_of(argument.type));
    for (const BoundDimension& dimension : bound.dimensions) {
      layout.region.push_back({*dimension.min, *dimension.extent});
      layout.strides.push_back(*dimension.stride);
    }
  }
  return values;
}

ArgumentValues with_intermediates(ArgumentValues arguments, const Explanation& explanation, const FuncGraph& graph) {
  for (const FuncCounts& counts : explanation.funcs) {
    const ir::Function* func = graph.find(counts.name);
    if (!func || counts.is_output || !func->schedule().compute_level().is_root()) continue;
    const auto dimension_of = [&](const std::string& var) {
      return std::ranges::find(func->args(), var) - func->args().begin();
    };
    BufferLayout layout{counts.region, Shape(counts.region.size())};
    for (const ir::Bound& bound : func->schedule().bounds()) {
      if (!bound.modulus.defined()) continue;
      const std::int64_t modulus = ir::as_const_int(bound.modulus).value_or(1);
      Range& range = layout.region[dimension_of(bound.var)];
      const std::int64_t before = bound.remainder.defined()
                                      ? ir::mod_imp(range.min - ir::as_const_int(bound.remainder).value_or(0), modulus)
                                      : 0;
      range = {range.min - before, (range.extent + before + modulus - 1) / modulus * modulus};
    }
    std::int64_t stride = 1;
    for (const ir::StorageDim& dim : func->schedule().storage_dims()) {
      layout.strides[dimension_of(dim.var)] = stride;
      const std::int64_t alignment = dim.alignment.defined() ? ir::as_const_int(dim.alignment).value_or(1) : 1;
      stride *= (layout.region[dimension_of(dim.var)].extent + alignment - 1) / alignment * alignment;
    }
    for (int i = 0; i < func->outputs(); ++i)
      arguments.buffers[func->outputs() > 1 ? counts.name + "." + std::to_string(i) : counts.name] = layout;
  }
  return arguments;
}

}  // namespace weft
