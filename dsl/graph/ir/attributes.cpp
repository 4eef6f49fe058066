#include "dsl/graph/ir/attributes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/types.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

constexpr std::int64_t max_shown_elements = 8;

[[noreturn]] void refuse_value(const std::string& name, const char* wanted, const Attribute& given) {
  fail("the attribute {} must be {}, but is {}", name, wanted, describe_attribute(given));
}

template <class T>
Attribute& find_or_add(Attributes& attrs, const std::string& name, const std::optional<T>& fallback) {
  if (const auto found = attrs.find(name); found != attrs.end()) return found->second;
  if (!fallback) fail("the attribute {} is missing", name);
  return attrs.emplace(name, *fallback).first->second;
}

std::optional<std::int64_t> as_integer(const Attribute& attribute) {
  if (const auto* value = std::get_if<std::int64_t>(&attribute)) return *value;
  if (const auto* value = std::get_if<double>(&attribute); value && std::abs(*value) < 0x1p53) {
    if (*value == std::trunc(*value)) return static_cast<std::int64_t>(*value);
  }
  if (const auto* list = std::get_if<Dims>(&attribute); list && list->size() == 1) return list->front().constant();
  return std::nullopt;
}

std::size_t resolve_axis(const Dim& axis, const TensorType& of) {
  const auto rank = static_cast<std::int64_t>(of.shape.size());
  const auto value = axis.constant();
  if (!value || *value < -rank || *value >= rank) fail("{} has no axis {}", to_string(of), to_string(axis));
  return *value < 0 ? *value + rank : *value;
}

std::string describe_tensor(const Tensor& tensor) {
  if (tensor.size() > max_shown_elements || !tensor.data()) return describe(tensor);
  if (!is_float(tensor.type())) return fmt::format("{} {{{}}}", describe(tensor), fmt::join(load_wholes(tensor), ", "));
  std::string text;
  for (const double value : load_elements(tensor)) {
    text += text.empty() ? "" : ", ";
    // The shortest digits that give an f32 back are fewer than a double's.
    text += tensor.type() != DType::f64 ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
  }
  return fmt::format("{} {{{}}}", describe(tensor), text);
}

}  // namespace

bool normal_bool(Attributes& attrs, const std::string& name, bool fallback) {
  Attribute& attribute = find_or_add<bool>(attrs, name, fallback);
  if (const auto* value = std::get_if<std::int64_t>(&attribute); value && (*value == 0 || *value == 1)) {
    attribute = *value == 1;
  }
  if (!std::holds_alternative<bool>(attribute)) refuse_value(name, "true or false", attribute);
  return std::get<bool>(attribute);
}

std::int64_t normal_integer(Attributes& attrs, const std::string& name, std::int64_t fallback) {
  Attribute& attribute = find_or_add<std::int64_t>(attrs, name, fallback);
  const auto value = as_integer(attribute);
  if (!value) refuse_value(name, "a whole number", attribute);
  attribute = *value;
  return *value;
}

double normal_double(Attributes& attrs, const std::string& name, double fallback) {
  Attribute& attribute = find_or_add<double>(attrs, name, fallback);
  if (const auto* value = std::get_if<std::int64_t>(&attribute)) attribute = static_cast<double>(*value);
  if (!std::holds_alternative<double>(attribute)) refuse_value(name, "a number", attribute);
  return std::get<double>(attribute);
}

DType normal_type(Attributes& attrs, const std::string& name, std::optional<DType> fallback) {
  Attribute& attribute = find_or_add(attrs, name, fallback ? std::optional(to_string(*fallback)) : std::nullopt);
  if (!std::holds_alternative<std::string>(attribute)) refuse_value(name, "a type's name, such as \"f32\"", attribute);
  const DType type = type_named(std::get<std::string>(attribute));
  attribute = to_string(type);
  return type;
}

Dims& normal_dims(Attributes& attrs, const std::string& name, const std::optional<Dims>& fallback) {
  Attribute& attribute = find_or_add(attrs, name, fallback);
  if (auto* list = std::get_if<Dims>(&attribute)) return *list;
  if (const auto* text = std::get_if<std::string>(&attribute)) return attribute.emplace<Dims>(Dims{Dim(*text)});
  const auto value = as_integer(attribute);
  if (!value) refuse_value(name, "a whole number or a list of them", attribute);
  return attribute.emplace<Dims>(Dims{Dim(*value)});
}

Dim& normal_dim(Attributes& attrs, const std::string& name, const Dim& fallback) {
  Dims& list = normal_dims(attrs, name, Dims{fallback});
  if (list.size() != 1) refuse_value(name, "one position", list);
  return list[0];
}

std::size_t normal_axis(Attributes& attrs, const TensorType& of, std::int64_t fallback) {
  const std::size_t axis = resolve_axis(normal_integer(attrs, "axis", fallback), of);
  attrs["axis"] = static_cast<std::int64_t>(axis);
  return axis;
}

std::vector<std::size_t> normal_axes(Attributes& attrs, const std::string& name, const TensorType& of,
                                     const Dims& fallback) {
  std::vector<std::size_t> axes;
  for (Dim& dim : normal_dims(attrs, name, fallback)) {
    const std::size_t axis = resolve_axis(dim, of);
    if (std::ranges::count(axes, axis) > 0) fail("the attribute {} has axis {} twice", name, axis);
    axes.push_back(axis);
    dim = static_cast<std::int64_t>(axis);
  }
  return axes;
}

void rename_attribute(Attributes& attrs, const std::string& other, std::string_view usual) {
  if (const auto given = attrs.extract(other); given && !attrs.emplace(usual, given.mapped()).second) {
    fail("the attributes {} and {} mean the same, and it has both", other, usual);
  }
}

std::string describe_attribute(const Attribute& attribute) {
  if (const auto* value = std::get_if<bool>(&attribute)) return *value ? "true" : "false";
  if (const auto* value = std::get_if<std::int64_t>(&attribute)) return std::to_string(*value);
  if (const auto* value = std::get_if<double>(&attribute)) return fmt::to_string(*value);
  if (const auto* value = std::get_if<std::string>(&attribute)) return fmt::format("{:?}", *value);
  if (const auto* value = std::get_if<Dims>(&attribute)) return describe_dims(*value);
  return describe_tensor(std::get<Tensor>(attribute));
}

}  // namespace weft::graph
