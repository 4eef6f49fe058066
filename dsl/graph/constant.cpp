#include <algorithm>
#include <cmath>

#include "dsl/graph/attributes.h"
#include "dsl/graph/elements.h"
#include "dsl/graph/ops.h"
#include "runtime/fail.h"

namespace weft::graph {
namespace {

bool is_default_float(const Attributes& attrs) {
  const auto type = attrs.find("type");
  const auto* name = type == attrs.end() ? nullptr : std::get_if<std::string>(&type->second);
  return name && *name == default_float;
}

/// The numbers of a value that is not a tensor yet, and the name of the type that they have by default.
std::pair<Tensor, std::string> read_literal(const Attribute& value) {
  std::vector<double> numbers;
  Shape shape;
  std::string type = "i32";
  if (const auto* truth = std::get_if<bool>(&value)) {
    numbers.push_back(*truth);
    type = "bool";
  } else if (const auto* real = std::get_if<double>(&value)) {
    numbers.push_back(*real);
    type = default_float;
  } else if (const auto* whole = std::get_if<std::int64_t>(&value)) {
    numbers.push_back(static_cast<double>(*whole));
  } else if (const auto* list = std::get_if<Dims>(&value)) {
    for (const std::int64_t number : evaluate(*list, {})) numbers.push_back(static_cast<double>(number));
    shape = {std::ssize(numbers)};
  } else {
    fail("the attribute value must be a number or a tensor, but is {}", describe_attribute(value));
  }
  const auto fits = [](double number) { return convert(number, DType::i32) == number; };
  if (type == "i32" && !std::ranges::all_of(numbers, fits)) type = default_float;
  const Tensor tensor(DType::f64, shape);
  store_elements(std::move(numbers), tensor);
  return {tensor, type};
}

}  // namespace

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
  if (is_default_float(attrs)) return;
  if (!attrs.contains("type")) return check_element_type(tensor.type());

  const DType type = normal_type(attrs, "type");
  if (!is_float(type)) {
    for (const double number : load_elements(tensor)) {
      if (convert(number, type) != number) fail("the value {} is not of type {}", number, to_string(type));
    }
  }
  tensor = tensor.to(type);
  attrs.erase("type");
}

bool has_default_float(const Node& node) { return node.op == "constant" && is_default_float(node.attrs); }

Types infer_constant(const Types& /*inputs*/, Attributes& attrs) {
  if (is_default_float(attrs)) attrs["type"] = std::string("f32");
  respell_constant(attrs);
  return {type_of(std::get<Tensor>(attrs.at("value")))};
}

void interpret_constant(const TensorList& /*inputs*/, const TensorList& outputs, const Attributes& attrs) {
  outputs[0].copy_from(std::get<Tensor>(attrs.at("value")));
}

}  // namespace weft::graph
