#include "dsl/graph/codegen/attention.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/attention.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/passes/target_traits.h"
#include "generators/ops/attention.h"
#include "generators/ops/indexing.h"

namespace weft::fusion {
namespace {

std::vector<int> non_unit_batch_axes(const Dims& shape) { return non_unit_axes(graph::leading(shape, 2)); }

Operand operand_of(const Dims& shape, const ValueLayout& layout) {
  const std::size_t rows = shape.size() - 2, columns = shape.size() - 1;
  // The stride of an extent of 1 is free, and must not make the operand look unaligned.
  Operand operand{layout.base,
                  layout.offset,
                  {shape[rows], shape[columns]},
                  {is_unit(shape[rows]) ? shape[columns] : layout.strides[rows],
                   is_unit(shape[columns]) ? 1 : layout.strides[columns]}};
  for (const int axis : non_unit_batch_axes(shape)) {
    operand.shape.insert(operand.shape.begin(), shape[axis]);
    operand.strides.insert(operand.strides.begin(), layout.strides[axis]);
  }
  return operand;
}

/// Clamps reads to the last query and the last key, so that whole tiles fit any lengths. It also gives q a Func of its
/// own, which a schedule can pack.
void pad_operands(ops::Attention& a, const Expr& queries, const Halide::Type& type) {
  const auto at = [batch = a.batch](std::vector<Expr> args) {
    args.insert(args.end(), batch.begin(), batch.end());
    return args;
  };
  Halide::Func q("q");
  q(at({a.d, a.query})) = ops::convert(type, a.q(a.d, Halide::min(a.query, queries - 1)));
  a.q = [=](const Expr& d, const Expr& query) -> Expr { return q(at({d, query})); };
  a.k = [k = a.k, last = a.keys - 1](const Expr& d, const Expr& key) { return k(d, Halide::min(key, last)); };
}

/// On the CPU its reads are clamped, as those of `pad_operands` are.
void add_bias(ops::Attention& a, const ops::Attention::Operand& bias, const Dims& shape, Arguments& arguments,
              const Target& target) {
  const auto index = [&](const Dim& extent) {
    return [is_broadcast = is_unit(extent), is_clamped = target.api() == Target::Api::cpu,
            last = arguments.expr_of(extent) - 1](const Expr& at) {
      return is_broadcast ? 0 : is_clamped ? Halide::min(at, last) : at;
    };
  };
  a.score = [bias, column = index(shape.back()), row = index(shape.end()[-2])](const Expr& score, const Expr& key,
                                                                               const Expr& query) {
    return score + ops::convert(score.type(), bias(column(key), row(query)));
  };
}

/// Masks the scores of hidden keys instead of skipping those keys, which is what a decomposed softmax does.
void weigh_hidden_keys(ops::Attention& a, graph::Hiding hiding, double fill) {
  a.zeroes_empty_rows = false;
  if (!a.visible) return;
  // The mask is added, because the tensor-core matcher would take a select of -inf as permission to skip the key.
  a.score = [hiding, fill, biased = a.score, visible = std::exchange(a.visible, nullptr)](
                const Expr& product, const Expr& key, const Expr& query) {
    const Expr score = biased ? biased(product, key, query) : product;
    const Expr zero = ops::constant(score.type(), 0), mask = ops::constant(score.type(), fill);
    const Expr kept = hiding == graph::Hiding::add ? score : Halide::select(visible(key, query), score, zero);
    return kept + Halide::select(visible(key, query), zero, mask);
  };
}

}  // namespace

Dims AttentionBody::batch_extents() const {
  const Dims& shape = operands.outputs[0].shape;
  return {shape.rbegin() + 2, shape.rend()};
}

std::vector<std::string> AttentionBody::batch_vars() const {
  std::vector<std::string> vars = {"head", "batch"};
  const std::size_t count = batch_extents().size();
  while (vars.size() < count) vars.push_back(fmt::format("batch{}", vars.size()));
  vars.resize(count);
  return vars;
}

AttentionBody attention_body(const Graph& graph, const Layouts& layouts, const Node& node, const Target& target) {
  const auto shape_of = [&](std::size_t input) { return graph.type_of(node.inputs[input]).shape; };
  const TensorType& result = graph.type_of(node.outputs[0]);
  AttentionBody body{.type = result.type,
                     .group = graph::head_group_size(shape_of(0), shape_of(1), shape_of(2)).value_or(1),
                     .causal = graph::attr<bool>(node, "causal"),
                     .hiding = graph::hiding_of(node.attrs),
                     .fill = graph::fill_of(node.attrs),
                     .scale = graph::attr<double>(node, "scale"),
                     .on_tensor_cores = graph::suits_flash_attention(graph, node, target)};
  const std::vector<int> batch = non_unit_batch_axes(result.shape);
  if (graph::has_bias(node.attrs)) body.bias_type = graph.type_of(node.inputs[3]).type;
  for (std::size_t input = 0; input < (body.bias_type ? 4 : 3); ++input) {
    const Dims shape = shape_of(input);
    body.operands.inputs.push_back(operand_of(shape, layouts.at(node.inputs[input])));
    std::vector<int>& axes = body.batch_axes.emplace_back();
    for (const int axis : non_unit_batch_axes(shape)) {
      const auto followed = std::ranges::find(batch, axis + std::ssize(result.shape) - std::ssize(shape));
      axes.push_back(static_cast<int>(followed - batch.begin()));
    }
  }
  if (node.inputs.size() == 4 && !body.bias_type) {
    body.position_type = graph.type_of(node.inputs[3]).type;
    const ValueLayout& position = layouts.at(node.inputs[3]);
    body.operands.inputs.push_back({position.base, position.offset, {1}, {1}});
  }
  Operand& output = body.operands.outputs.emplace_back(operand_of(result.shape, layouts.at(node.outputs[0])));
  if (batch.empty()) {
    output.strides.insert(output.strides.begin(), product(output.shape));
    output.shape.insert(output.shape.begin(), 1);
  }
  return body;
}

std::string describe(const AttentionBody& body) {
  std::string text =
      fmt::format("// Computes out0 = flash_attn(in0, in1, in2{}, causal={}, scale={}), over d, query, {}.\n",
                  body.has_position() ? ", in3"
                  : body.bias_type    ? ", bias=in3"
                                      : "",
                  body.causal, body.scale, fmt::join(body.batch_vars(), ", "));
  for (std::size_t input = 0; input < body.batch_axes.size(); ++input) {
    std::vector<std::string> vars;
    for (const int axis : body.batch_axes[input]) vars.push_back(body.batch_vars()[axis]);
    text += fmt::format("//   in{}: {}{}{}\n", input,
                        to_string(TensorType{body.type_of(input), body.operands.inputs[input].shape}),
                        vars.empty() ? "" : ", by ", fmt::join(vars, ", "));
  }
  if (body.position_type != DType::i32) text += fmt::format("//   in3: {}[]\n", to_string(body.position_type));
  return text;
}

Lowered lower_attention(const AttentionBody& body, const Target& target) {
  Arguments arguments;
  ops::Attention attention;
  for (const std::string& var : body.batch_vars()) attention.batch.emplace_back(var);
  const auto reader = [&](std::size_t input) -> ops::Attention::Operand {
    std::vector<Expr> batch;
    for (const int axis : body.batch_axes[input]) {
      const bool is_shared = (input == 1 || input == 2) && axis == 0 && !is_unit(body.group);
      batch.push_back(is_shared ? attention.batch[0] / arguments.expr_of(body.group) : Expr(attention.batch[axis]));
    }
    return [batch, buffer = arguments.add_input(body.type_of(input), body.operands.inputs[input])](const Expr& d,
                                                                                                   const Expr& token) {
      std::vector<Expr> at = {d, token};
      at.insert(at.end(), batch.begin(), batch.end());
      return ir::Call::make(buffer, at);
    };
  };
  attention.q = reader(0);
  attention.k = reader(1);
  attention.v = reader(2);
  const Dims &q = body.operands.inputs[0].shape, &k = body.operands.inputs[1].shape;
  const Expr queries = arguments.expr_of(q.end()[-2]), capacity = arguments.expr_of(k.end()[-2]);
  attention.head_size = arguments.expr_of(q.back());
  attention.scale = ops::constant(halide_type(graph::compute_type(body.type)), body.scale);
  Expr first = capacity - queries;  // The key that is level with the first query.
  if (body.has_position()) {
    const Expr position = ops::convert(
        Halide::Int(32), ir::Call::make(arguments.add_input(body.position_type, body.operands.inputs[3]), {0}));
    // Tensor cores need the bounds of the position to be visible, so that they can skip the tiles past it.
    const bool is_plain = target.api() == Target::Api::cpu || body.on_tensor_cores;
    first = Halide::clamp(is_plain ? position : ops::opaque(position), 0, first);
  }
  const Expr keys = body.has_position() ? first + queries : capacity;
  // On a GPU the position is in device memory, where it cannot bound a loop, so a mask hides the rest of the cache.
  const bool is_masked = body.has_position() && target.api() != Target::Api::cpu;
  attention.keys = is_masked ? capacity : keys;
  if (body.causal && (is_masked || !is_unit(q.end()[-2]))) {
    attention.visible = [first](const Expr& key, const Expr& query) { return key <= query + first; };
  } else if (is_masked) {
    attention.visible = [keys](const Expr& key, const Expr& /*query*/) { return key < keys; };
  }
  if (body.bias_type) add_bias(attention, reader(3), body.operands.inputs[3].shape, arguments, target);
  if (body.hiding != graph::Hiding::skip) weigh_hidden_keys(attention, body.hiding, body.fill);

  if (target.api() == Target::Api::cpu) pad_operands(attention, queries, halide_type(graph::compute_type(body.type)));

  std::vector<Halide::Var> vars = {attention.d, attention.query};
  vars.insert(vars.end(), attention.batch.begin(), attention.batch.end());
  Halide::Func output("out0");
  Expr mixed = ops::attend(attention);
  if (body.may_lack_keys || k.end()[-2] == 0) mixed = Halide::select(capacity == 0, ir::make_zero(mixed.type()), mixed);
  output(vars) = ops::convert(halide_type(body.type), mixed);
  arguments.add_output("out0", output, body.operands.outputs[0]);
  return std::move(arguments).finish();
}

}  // namespace weft::fusion
