#include "dsl/graph/ops/constant/constant.h"

#include <algorithm>

#include "dsl/graph/ops/define.h"
#include "runtime/tensor/scalar.h"

namespace weft::graph {
namespace {

bool is_default_float(const Attributes& attrs) {
  const auto type = attrs.find("type");
  const auto* name = type == attrs.end() ? nullptr : std::get_if<std::string>(&type->second);
  return name && *name == default_float;
}

/// The numbers of a value that is not a tensor yet, and the name of the type that they have by default.
std::pair<Tensor, std::string> read_literal(const Attribute& value) {
  const auto wholes = [](const Tensor& tensor) { return std::pair(tensor, to_string(tensor.type())); };
  if (const auto* truth = std::get_if<bool>(&value)) return {make_scalar(DType::f64, *truth), "bool"};
  if (const auto* real = std::get_if<double>(&value)) return {make_scalar(DType::f64, *real), default_float};
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return wholes(*integer_literal({*whole}, {}));
  const auto* list = std::get_if<Dims>(&value);
  if (list == nullptr) fail("the attribute value must be a number or a tensor, but is {}", describe_attribute(value));
  const Shape numbers = evaluate(*list, {});
  return wholes(*integer_literal({numbers.begin(), numbers.end()}, {std::ssize(numbers)}));
}

void check_constant(Node& node) {
  respell_constant(node.attrs);
  has_one_output(node);
}

Types infer_constant(const Types& /*inputs*/, Attributes& attrs) {
  if (is_default_float(attrs)) attrs["type"] = std::string("f32");
  respell_constant(attrs);
  return {type_of(attr<Tensor>(attrs, "value"))};
}

void interpret_constant(const TensorList& /*inputs*/, const TensorList& outputs, const Attributes& attrs) {
  outputs[0].copy_from(attr<Tensor>(attrs, "value"));
}

}  // namespace

std::optional<Tensor> integer_literal(const std::vector<Whole>& numbers, const Shape& shape) {
  for (const DType type : {DType::i32, DType::i64, DType::u64}) {
    if (!std::ranges::all_of(numbers, [&](Whole number) { return holds(type, number); })) continue;
    Tensor tensor(type, shape);
    store_elements(numbers, tensor);
    return tensor;
  }
  return std::nullopt;
}

void respell_constant(Attributes& attrs) {
  const auto value = attrs.find("value");
  if (value == attrs.end()) fail("the attribute value is missing");
  if (!std::holds_alternative<Tensor>(value->second)) {
    auto [tensor, type] = read_literal(value->second);
    value->second = std::move(tensor);
    attrs.try_emplace("type", std::move(type));
  }
  auto& tensor = std::get<Tensor>(value->second);
  check_shape(type_of(tensor).shape);
  if (!tensor.data()) fail("the tensor has no memory");
  tensor = tensor.to(Device::cpu).dense();
  if (is_default_float(attrs) || !attrs.contains("type")) return;
  tensor = exactly_as(tensor, normal_type(attrs, "type"));
  attrs.erase("type");
}

bool has_default_float(const Node& node) { return kind_of(node) == OpKind::constant && is_default_float(node.attrs); }

namespace builtin {
extern constexpr Op constant = {
    .name = "constant",
    .inputs = {.min = 0, .max = 0},
    .attributes = {"value", "type"},
    .check = check_constant,
    .infer = infer_constant,
    .reference = interpret_constant,
    .op_class = Constant{.attribute = "value"},
};
}

}  // namespace weft::graph

weft::Value weft::scalar(double value, DType type) {
  return graph::call(graph::builtin::constant, {}, {{"value", value}, {"type", to_string(type)}});
}
