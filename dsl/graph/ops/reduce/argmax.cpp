// Halide cannot tell that "the first of the greatest" is associative on a pair of a value and a position. So a kernel
// packs the two into one u64, and takes a plain maximum of those.

#include <weft/functional.h>

#include <algorithm>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ops/orders.h"
#include "dsl/graph/ops/reductions.h"

namespace weft::graph::builtin {
namespace {

using Halide::Expr;

void interpret_argmax(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor rows = terms_in_rows(inputs[0], attrs);
  const auto first_greatest = [](auto row) {
    return Whole{std::ranges::max_element(row, is_below<typename decltype(row)::value_type>) - row.begin()};
  };
  is_float(rows.type()) ? reduce_rows(load_elements(rows), outputs[0], first_greatest)
                        : reduce_rows(load_wholes(rows), outputs[0], first_greatest);
}

/// The position is inverted, so that among equal keys the first is the greatest.
Expr pack(const Expr& element, const Expr& position, const Halide::Type& /*type*/) {
  return Halide::cast<std::uint64_t>(sort_key(element)) << 32 |
         Halide::cast<std::uint64_t>(~Halide::cast<std::uint32_t>(position));
}

Expr unpack_position(const Expr& greatest, const Expr& /*count*/) { return ~Halide::cast<std::uint32_t>(greatest); }

/// Elements of 64 bits leave no room for a position. So their maximum is found first, and then its first place.
bool decompose_wide(Builder& builder, const Node& node) {
  const std::string& x = node.inputs[0];
  const DType type = builder.type_of(x).type;
  if (size_of(type) <= sizeof(std::uint32_t)) return false;
  const std::string peak = builder.add("reduce_max", {x}, {{"axes", node.attrs.at("axes")}, {"keepdims", true}});
  std::string is_peak = builder.add("eq", {x, peak});
  if (is_float(type)) is_peak = builder.add("add", {is_peak, builder.add("ne", {x, x})});
  builder.add({node.op, {is_peak}, node.outputs, node.attrs});
  return true;
}

}  // namespace

extern constexpr Op argmax = {
    .name = "argmax",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axes", "keepdims"},
    .infer = [](const Types& inputs, Attributes& attrs) { return infer_reduction(inputs[0], DType::i64, attrs); },
    .reference = interpret_argmax,
    .op_class = Reduce{.reads = read_reduced_axes,
                       .term = pack,
                       .combiner = combine_by_max,
                       .finish = unpack_position,
                       .can_split = false,
                       .decompose = decompose_wide},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::argmax(const Value& x, std::optional<int> axis, bool keepdims) {
  return graph::call_reduction(graph::builtin::argmax, x, axis ? std::vector{*axis} : std::vector<int>(), keepdims);
}
