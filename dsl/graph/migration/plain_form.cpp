#include "dsl/graph/migration/plain_form.h"

#include <algorithm>
#include <utility>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ops/builtins.h"
#include "runtime/tensor/element.h"

namespace weft::fusion {
namespace {

using Value = Body::Value;

bool is_half(const Value& value) { return value.type.type == DType::f16 || value.type.type == DType::bf16; }

/// Whether a value may have more digits than an f32. A long sum of halves is in f64.
bool may_be_wide(const Value& value) {
  const DType type = value.type.type;
  return (size_of(type) >= 4 && type != DType::f32) || (value.lanes > 0 && is_half(value));
}

/// Whether the kernel would be as valid with an i32 for each i64.
bool is_narrowable(const Value& value) {
  const DType type = value.type.type;
  if (type != DType::i64) return !is_integer(type) || type == DType::i32;
  return !value.immediate || graph::holds(DType::i32, *value.immediate);
}

}  // namespace

std::optional<Body> with_usual_lanes(Body body) {
  bool is_changed = false;
  for (Value& value : body.values) {
    if (value.lanes == 1) is_changed |= (value.lanes = value.usual_lanes) > 1;
  }
  return is_changed ? std::optional(std::move(body)) : std::nullopt;
}

std::optional<Body> plain_form(Body body) {
  bool is_refined = std::ranges::any_of(body.values, is_half) && std::ranges::any_of(body.values, may_be_wide);
  body.rounds_once = false;
  is_refined |= !(body.wraps_inputs = body.interleaved_rows > 1);
  const bool narrows = std::ranges::all_of(body.values, is_narrowable);
  for (Value& value : body.values) {
    is_refined |= std::exchange(value.is_passed, false);
    is_refined |= std::exchange(value.is_centering, false);
    is_refined |= std::exchange(value.orders_zeros, false);
    is_refined |= value.attrs.erase("initial") > 0;
    if (graph::is_op(value.node, graph::builtin::concat)) is_refined |= value.attrs.emplace("chained", true).second;
    // A causal_mask has this attribute where a flash_attn has been decomposed.
    if (value.attrs.erase("hidden") > 0) {
      value.attrs.erase("fill");
      is_refined = true;
    }
    if (narrows && value.type.type == DType::i64) {
      value.type.type = DType::i32;
      is_refined = true;
    }
  }
  for (Body::Output& output : body.outputs) {
    if (output.position) is_refined |= std::exchange(output.position->is_guarded, false);
  }
  return is_refined ? std::optional(std::move(body)) : std::nullopt;
}

std::optional<AttentionBody> plain_form(AttentionBody body) {
  bool is_refined = std::exchange(body.hiding, graph::Hiding::skip) != graph::Hiding::skip;
  is_refined |= std::exchange(body.position_type, DType::i32) != DType::i32;
  return is_refined ? std::optional(std::move(body)) : std::nullopt;
}

}  // namespace weft::fusion
