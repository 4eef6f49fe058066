#pragma once

#include <weft/kernel.h>
#include <weft/signature.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weft {

/// Maps an argument's name to the label that messages use for it, such as "b (weights.npy)".
using Labels = std::map<std::string, std::string>;

/// Halide keeps mins, extents and strides in 32 bits.
inline constexpr std::int64_t max_coordinate = std::numeric_limits<std::int32_t>::max();

/// A tensor with no memory behind it. Given for an output, it asks for one of this shape to be allocated.
Tensor shape_only(DType type, const Shape& shape, const Shape& strides = {});
bool is_shape_only(const Tensor& tensor);

/// The axis of a tensor of this rank that holds a dimension of the argument, or -1 if the tensor leaves it out.
int axis_of(const Argument& argument, int rank, int dimension);

/// What is known of one dimension in one call.
struct BoundDimension {
  std::optional<std::int64_t> min;
  std::optional<std::int64_t> extent;
  std::optional<std::int64_t> stride;
};

struct BoundArgument {
  const Argument* argument;
  const Tensor* tensor;                         ///< Null for an output or a scalar that was not given.
  int rank;                                     ///< The tensor's rank, or that of the output to allocate.
  std::pmr::vector<BoundDimension> dimensions;  ///< In Halide's order.

  int count() const { return static_cast<int>(dimensions.size()); }
  int axis(int dimension) const { return axis_of(*argument, rank, dimension); }
  bool is(Argument::Kind kind) const { return argument->kind == kind; }
  /// Collects the mins, extents or strides in the order of the tensor's axes. All of them must be known.
  Shape by_axis(std::optional<std::int64_t> BoundDimension::* value) const;
};

/// A signature matched with the tensors of one call. It keeps references to its constructor's arguments. For a
/// signature of ordinary size it allocates nothing on the heap.
class CallBinding {
 public:
  /// Checks names, types, ranks and extents. Afterwards every min and extent is known, and the given tensors' strides.
  /// A pipeline takes no extent of 0, but a graph does.
  CallBinding(const Signature& signature, const Tensors& given, const Labels& labels, std::int64_t least_extent = 1);

  std::int64_t least_extent() const { return least_extent_; }

  /// In the signature's order.
  std::span<BoundArgument> arguments() { return arguments_; }
  std::span<const BoundArgument> arguments() const { return arguments_; }
  const BoundArgument& operator[](const std::string& name) const;

  /// The formula's value, if all that it reads is known.
  std::optional<std::int64_t> evaluate(const Formula& formula) const;

  /// For messages. `label` gives "b (weights.npy)", and `introduce` gives "b (weights.npy) is f32[5, 9]".
  const std::string& label(const BoundArgument& bound) const;
  std::string introduce(const BoundArgument& bound) const;

 private:
  void bind(const Argument& argument, const Tensor* tensor);
  bool solve_once();
  bool assume_one_min();
  void drop_padded_dimension(BoundArgument& output) const;

  const Labels& labels_;
  std::int64_t least_extent_;
  std::array<std::byte, 8192> storage_;
  std::pmr::monotonic_buffer_resource memory_{storage_.data(), storage_.size()};
  std::pmr::vector<BoundArgument> arguments_{&memory_};
};

}  // namespace weft
