// A convolution is fast with its channels innermost. This pass transposes each one's operands so, and moves the
// transpose that would restore its result below the ops that follow, until it meets the next convolution's and cancels.

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/ops/convolution.h"
#include "dsl/graph/passes/orders.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "dsl/graph/passes/target_traits.h"

namespace weft::graph {
namespace {

/// The transpose that puts axis 1 last.
Order to_last(std::size_t rank) {
  Order order = unmoved(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

template <class List>
List permuted(const List& list, const Order& order) {
  List result;
  for (const int axis : order) result.push_back(list[axis]);
  return result;
}

Tensor packed(const Tensor& tensor, std::int64_t zeros) {
  if (zeros == 0) return tensor.dense();
  Shape shape = tensor.shape();
  shape.back() += zeros;
  Tensor wider(tensor.type(), shape);
  std::memset(wider.data(), 0, wider.bytes());
  wider.slice(tensor.rank() - 1, 0, tensor.shape().back()).copy_from(tensor);
  return wider;
}

class ChannelMover {
 public:
  ChannelMover(const Graph& graph, const Target& target) : graph_(graph), target_(target) {}

  bool operator()(GraphRewriter& out, const Node& node) {
    out_ = &out;
    if (is_op(node, builtin::conv)) return move_convolution(node);
    if (std::ranges::none_of(node.inputs, [&](const std::string& input) { return moved_.contains(input); }))
      return false;
    if (kind_of(node) == OpKind::pointwise) return move_pointwise(node);
    if (is_op(node, builtin::reshape) && graph_.type_of(node.inputs[0]) == graph_.type_of(node.outputs[0]))
      return finish(node, std::string(moved_.at(node.inputs[0]).name));
    if (!is_op(node, builtin::transpose)) return move_along_axes(node);
    out.define_output(node, transposed(node.inputs[0], axes_attr(node, "perm")));
    return true;
  }

 private:
  /// A value with its channels last. After a matmul it has a row for each pixel, until an op needs the pixels' axes.
  struct Moved {
    std::string name;
    int position;  ///< A later value has a greater one.
  };

  Builder& builder() { return out_->builder(); }
  const Dims& shape_of(const std::string& value) { return builder().type_of(value).shape; }

  std::string add_transpose(const std::string& value, const Order& order) {
    return std::ranges::is_sorted(order)
               ? value
               : builder().add("transpose", {value}, {{"perm", Dims(order.begin(), order.end())}});
  }

  struct Source {
    std::string value;
    Order order;
    bool is_moved = false;
  };

  /// The value that lies under any transposes of this one, and the single transpose of it that gives `order`.
  Source source_of(std::string value, Order order) {
    while (!moved_.contains(value)) {
      const Node* node = made_by(graph_, value, builtin::transpose);
      if (node == nullptr) return {value, order};
      order = permuted(axes_attr(*node, "perm"), order);
      value = node->inputs[0];
    }
    const Order last = to_last(order.size());
    return {out_->reshape(moved_.at(value).name, permuted(graph_.type_of(value).shape, last)),
            permuted(inverse(last), order), true};
  }

  std::string transposed(const std::string& value, const Order& order) {
    const Source source = source_of(value, order);
    return add_transpose(source.value, source.order);
  }

  /// Like `transposed`, but the result lies in that order in memory. A known tensor is packed here, once. The last
  /// axis gains `zeros` at its end.
  std::string stored(const std::string& value, const Order& order, std::int64_t zeros = 0) {
    const auto [source, combined, is_moved] = source_of(value, order);
    std::string& copy = copies_[{source, combined, zeros}];
    if (!copy.empty()) return copy;
    if (const Tensor* tensor = is_moved ? nullptr : known_value(graph_, source)) {
      copy = builder().new_name(source);
      out_->add_known(copy, packed(tensor->permute(combined), zeros),
                      /*is_param=*/producer_of(graph_, source) == nullptr);
      return copy;
    }
    Order moving = combined;
    std::erase_if(moving, [&](int axis) { return is_unit(shape_of(source)[axis]); });
    copy = add_transpose(source, combined);
    if (zeros > 0) return copy = builder().add("pad", {copy}, {{"after", Dims{zeros}}});
    if (!std::ranges::is_sorted(moving))
      copy = builder().add("cast", {copy}, {{"type", to_string(builder().type_of(copy).type)}});
    return copy;
  }

  /// Gives a node's output as the transpose of `value`, which has its channels last.
  bool finish(const Node& node, const std::string& value) {
    const std::string& output = node.outputs[0];
    const Order last = to_last(graph_.type_of(output).shape.size());
    out_->define_output(
        node, add_transpose(out_->reshape(value, permuted(graph_.type_of(output).shape, last)), inverse(last)));
    moved_[output] = {value, static_cast<int>(moved_.size())};
    return true;
  }

  bool move_convolution(const Node& node) {
    const std::size_t rank = graph_.type_of(node.outputs[0]).shape.size();
    const Convolution form(node.attrs, rank);
    const Order order = form.channels_last ? unmoved(rank) : to_last(rank);
    const Dims taps = permuted(graph_.type_of(node.inputs[1]).shape, order);
    const Dim& channels = taps.back();
    std::string result;
    const bool on_tensor_cores = suits_tensor_cores(typed_node(graph_, node), target_);
    const bool is_pointwise =
        product(taps) == taps[0] * channels && form.groups == 1 && std::ranges::max(form.padding) == 0;
    // Tensor cores gather strided pixels themselves.
    if (is_pointwise && (!on_tensor_cores || std::ranges::max(form.stride) == 1)) {
      std::string x = stored(node.inputs[0], order);
      for (int i = 0; i < form.spatial_axes; ++i) {
        if (form.stride[i] == 1) continue;
        x = builder().add("slice", {x},
                          {{"axis", std::int64_t{i + 1}},
                           {"start", Dims{0}},
                           {"stop", Dims{shape_of(x)[i + 1]}},
                           {"step", form.stride[i]}});
      }
      const std::string rows = out_->reshape(x, {product(leading(shape_of(x), 1)), channels});
      const std::string weight = out_->reshape(stored(node.inputs[1], order), {taps[0], channels});
      result = builder().add("matmul", {rows, add_transpose(weight, {1, 0})}, {{"type", node.attrs.at("type")}});
    } else {
      Attributes attrs = node.attrs;
      attrs["channels_last"] = true;
      // Tensor cores read a filter along its channels, and gather 8 of those at a time.
      const std::int64_t zeros = on_tensor_cores && form.groups == 1 ? -*channels.constant() & 7 : 0;
      const std::string x = stored(node.inputs[0], order, zeros);
      const std::string weight =
          on_tensor_cores ? stored(node.inputs[1], order, zeros) : with_filters_innermost(node.inputs[1], order);
      result = builder().add("conv", {x, weight}, attrs);
    }
    if (!form.channels_last) return finish(node, result);
    out_->define_output(node, result);
    return true;
  }

  /// Other kernels work on vectors of filters, which a CPU's can pack itself, a panel at a time. A weight that must be
  /// copied at each call keeps its other axes in their order, which makes the copy a plain transpose.
  std::string with_filters_innermost(const std::string& weight, const Order& order) {
    const bool is_depthwise = is_unit(graph_.type_of(weight).shape[order.back()]);
    if (target_.api() == Target::Api::cpu && known_value(graph_, weight) == nullptr && !is_depthwise)
      return transposed(weight, order);
    const Source source = source_of(weight, order);
    Order filters_last = known_value(graph_, weight) != nullptr ? unmoved(order.size()) : inverse(source.order);
    std::ranges::stable_partition(filters_last, [](int axis) { return axis != 0; });
    return add_transpose(stored(weight, permuted(order, filters_last)), inverse(filters_last));
  }

  bool move_pointwise(const Node& node) {
    const Dims& shape = graph_.type_of(node.outputs[0]).shape;
    const auto is_whole = [&](const std::string& input) {
      return moved_.contains(input) && graph_.type_of(input).shape == shape;
    };
    const auto at_full_rank = [&](const std::string& input) {
      Dims own = graph_.type_of(input).shape;
      own.insert(own.begin(), shape.size() - own.size(), 1);
      return own;
    };
    const auto is_per_channel = [&](const std::string& input) {
      return product(at_full_rank(input)) == at_full_rank(input)[1];
    };
    // The latest operand is the one whose kernel can take this node as its epilogue, so its shape is kept.
    const std::string& latest = *std::ranges::max_element(
        node.inputs, {}, [&](const std::string& input) { return is_whole(input) ? moved_.at(input).position : -1; });
    if (!is_whole(latest)) return false;
    const Order last = to_last(shape.size());
    const bool keeps_shape = std::ranges::all_of(node.inputs, [&](const std::string& input) {
      return graph_.type_of(input).shape == shape || is_per_channel(input);
    });
    const Dims moved_shape = keeps_shape ? shape_of(moved_.at(latest).name) : permuted(shape, last);
    std::vector<std::string> inputs;
    for (const std::string& input : node.inputs) {
      const Dims own = at_full_rank(input);
      if (is_whole(input)) {
        inputs.push_back(out_->reshape(moved_.at(input).name, moved_shape));
      } else if (graph_.type_of(input).shape == shape) {
        inputs.push_back(out_->reshape(transposed(input, last), moved_shape));
      } else if (graph_.type_of(input).shape.empty()) {
        inputs.push_back(input);  // A scalar takes another part in promotion than a tensor does.
      } else {
        const bool has_rank = graph_.type_of(input).shape.size() == shape.size();
        inputs.push_back(is_per_channel(input) ? out_->reshape(input, {own[1]})
                         : has_rank            ? transposed(input, last)
                                               : add_transpose(out_->reshape(input, own), last));
      }
    }
    return finish(node, builder().add(node.op, inputs, node.attrs));
  }

  /// Moves an op that works along the axes that its attributes name.
  bool move_along_axes(const Node& node) {
    constexpr const Op* ops[] = {&builtin::max_pool, &builtin::mean,   &builtin::sum,  &builtin::reduce_max,
                                 &builtin::pad,      &builtin::concat, &builtin::slice};
    if (std::ranges::count(ops, &op_of(node)) == 0) return false;
    const std::size_t rank = graph_.type_of(node.inputs[0]).shape.size();
    const Order last = to_last(rank), place = inverse(last);
    Attributes attrs = node.attrs;
    if (attrs.contains("axis")) attrs["axis"] = std::int64_t{place[axis_attr(attrs)]};
    if (attrs.contains("axes")) {
      const Order axes = permuted(place, axes_attr(attrs, "axes"));
      attrs["axes"] = Dims(axes.begin(), axes.end());
    }
    if (attrs.contains("keepdims")) attrs["keepdims"] = true;
    std::vector<std::string> inputs;
    for (const std::string& input : node.inputs) inputs.push_back(transposed(input, last));
    const std::string result = builder().add(node.op, inputs, attrs);
    if (graph_.type_of(node.outputs[0]).shape.size() == rank) return finish(node, result);
    out_->define_output(node, add_transpose(result, place));
    return true;
  }

  const Graph& graph_;
  const Target& target_;
  GraphRewriter* out_ = nullptr;
  std::unordered_map<std::string, Moved> moved_;
  std::map<std::tuple<std::string, Order, std::int64_t>, std::string> copies_;
};

}  // namespace

PassResult move_channels_last(const Graph& graph, const Target& target) {
  return rewrite(graph, ChannelMover(graph, target));
}

}  // namespace weft::graph
