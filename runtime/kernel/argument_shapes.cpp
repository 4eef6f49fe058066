#include "runtime/kernel/argument_shapes.h"

namespace weft {

Shape tensor_shape(const Argument& argument, const std::vector<std::int64_t>& extents) {
  const int rank = static_cast<int>(extents.size());
  Shape shape(rank);
  for (int d = 0; d < rank; ++d) shape[axis_of(argument, rank, d)] = extents[d];
  return shape;
}

std::map<std::string, Shape> infer_output_shapes(const Signature& signature, const Tensors& given,
                                                 const Labels& labels) {
  const CallBinding binding(signature, given, labels);
  std::map<std::string, Shape> shapes;
  for (const BoundArgument& bound : binding.arguments()) {
    if (bound.is(Argument::Kind::output)) shapes[bound.argument->name] = bound.by_axis(&BoundDimension::extent);
  }
  return shapes;
}

std::map<std::string, Shape> infer_output_shapes(const Signature& signature, const std::map<std::string, Shape>& shapes,
                                                 const Tensors& scalars, const Labels& labels) {
  Tensors given = scalars;
  for (const Argument& argument : signature) {
    const auto found = shapes.find(argument.name);
    if (found == shapes.end()) continue;
    given[argument.name] = shape_only(argument.type, found->second);
  }
  return infer_output_shapes(signature, given, labels);
}

}  // namespace weft
