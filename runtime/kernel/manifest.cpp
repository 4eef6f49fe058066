#include "runtime/kernel/manifest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string_view>

#include "runtime/kernel/formula.h"
#include "runtime/kernel/manifest_reading.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Json = nlohmann::json;

constexpr int version = 1;

// In the order of their enums.
constexpr auto op_names = std::to_array<std::string_view>(
    {"constant", "extent", "min", "stride", "scalar", "add", "sub", "mul", "div", "mod", "minimum", "maximum"});
constexpr auto kind_names = std::to_array<std::string_view>({"input", "scalar", "output"});
constexpr auto device_names = std::to_array<std::string_view>({"cpu", "cuda"});

constexpr std::array dimension_formulas = {std::pair{"min", &Dimension::min}, std::pair{"extent", &Dimension::extent},
                                           std::pair{"stride", &Dimension::stride}};

/// A constant is a number. The rest are lists: ["scalar", "n"], ["extent", "a", 1] or ["add", left, right].
Json write_formula(const Formula& formula) {
  if (formula.op == Formula::Op::constant) return formula.value;
  Json json = Json::array({op_names.at(static_cast<int>(formula.op))});
  if (reads_argument(formula.op)) {
    json.push_back(formula.argument);
    if (formula.op != Formula::Op::scalar) json.push_back(formula.value);
  }
  for (const Formula& operand : formula.operands) json.push_back(write_formula(operand));
  return json;
}

Json write_dimension(const Dimension& dimension) {
  Json json = Json::object();
  for (const auto& [key, formula] : dimension_formulas) {
    if (dimension.*formula) json[key] = write_formula(*(dimension.*formula));
  }
  if (dimension.estimate) json["estimate"] = *dimension.estimate;
  if (dimension.extent_is_required) json["extent_is_required"] = true;
  return json;
}

Json write_argument(const Argument& argument) {
  Json json = {{"name", argument.name},
               {"kind", kind_names.at(static_cast<int>(argument.kind))},
               {"type", to_string(argument.type)},
               {"is_image", argument.is_image},
               {"alignment", argument.alignment},
               {"dimensions", Json::array()}};
  for (const Dimension& dimension : argument.dimensions) json["dimensions"].push_back(write_dimension(dimension));
  if (argument.is_updated) json["is_updated"] = true;
  if (const std::optional<double> value = argument.default_value) {
    // JSON has no infinity or NaN.
    json["default"] = std::isfinite(*value) ? Json(*value) : Json(fmt::to_string(*value));
  }
  return json;
}

template <class Enum, std::size_t N>
Enum read_enum(const Json& json, const std::array<std::string_view, N>& names) {
  const auto name = json.get<std::string>();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail(Error::bad_file, "'{}' is not one of {}", name, fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

std::int64_t read_integer(const Json& json) {
  if (!json.is_number_integer()) fail(Error::bad_file, "{} is not an integer", json.dump());
  return json.get<std::int64_t>();
}

Formula read_formula(const Json& json) {
  if (!json.is_array()) return {.value = read_integer(json)};
  Formula formula{.op = read_enum<Formula::Op>(json.at(0), op_names)};
  if (formula.op == Formula::Op::constant) {
    formula.value = read_integer(json.at(1));
  } else if (reads_argument(formula.op)) {
    formula.argument = json.at(1).get<std::string>();
    if (formula.op != Formula::Op::scalar) formula.value = read_integer(json.at(2));
  } else {
    formula.operands.push_back(read_formula(json.at(1)));
    formula.operands.push_back(read_formula(json.at(2)));
  }
  return formula;
}

Dimension read_dimension(const Json& json) {
  Dimension dimension{.extent_is_required = json.value("extent_is_required", false)};
  for (const auto& [key, formula] : dimension_formulas) {
    if (json.contains(key)) dimension.*formula = read_formula(json.at(key));
  }
  if (json.contains("estimate")) dimension.estimate = read_integer(json.at("estimate"));
  return dimension;
}

Argument read_argument(const Json& json) {
  Argument argument{.name = json.at("name").get<std::string>(),
                    .kind = read_enum<Argument::Kind>(json.at("kind"), kind_names),
                    .is_image = json.at("is_image").get<bool>(),
                    .is_updated = json.value("is_updated", false)};
  const std::optional<DType> type = parse_dtype(json.at("type").get<std::string>());
  if (!type) fail(Error::bad_file, "{} has the unknown type {}", argument.name, json.at("type").dump());
  argument.type = *type;
  const std::int64_t alignment = read_integer(json.at("alignment"));
  if (alignment < 0 || alignment > (1 << 30) || std::popcount(static_cast<unsigned>(alignment)) > 1) {
    fail(Error::bad_file, "{} has the alignment {}, which is not a power of two up to 2^30", argument.name, alignment);
  }
  argument.alignment = static_cast<int>(alignment);
  for (const Json& dimension : json.at("dimensions")) argument.dimensions.push_back(read_dimension(dimension));
  if (json.contains("default")) {
    const Json& value = json.at("default");
    argument.default_value =
        value.is_string() ? std::strtod(value.get<std::string>().c_str(), nullptr) : value.get<double>();
  }
  return argument;
}

/// Whether the part of a formula reads a scalar or a dimension that the signature does not have.
bool dangles(const Formula& part, const Signature& signature) {
  const auto target = std::ranges::find(signature, part.argument, &Argument::name);
  if (target == signature.end()) return true;
  if (part.op == Formula::Op::scalar) return target->kind != Argument::Kind::scalar;
  return part.value < 0 || part.value >= std::ssize(target->dimensions);
}

void check_signature(const Signature& signature) {
  const auto is_dangling = [&](const Formula& part) { return dangles(part, signature); };
  for (const Argument& argument : signature) {
    if (std::ranges::count(signature, argument.name, &Argument::name) > 1)
      fail(Error::bad_file, "{} appears twice", argument.name);
    if (argument.kind == Argument::Kind::scalar && !argument.dimensions.empty()) {
      fail(Error::bad_file, "the scalar {} has dimensions", argument.name);
    }
    for (const Dimension& dimension : argument.dimensions) {
      for (const auto& [key, formula] : dimension_formulas) {
        if (dimension.*formula && reads_any(*(dimension.*formula), is_dangling)) {
          fail(Error::bad_file, "a formula of {} reads what the signature lacks: {} = {}", argument.name, key,
               write_formula(*(dimension.*formula)).dump());
        }
      }
    }
  }
}

Manifest read_manifest(const Json& json) {
  Manifest manifest{.pipeline = json.at("pipeline").get<std::string>(),
                    .target = json.at("target").get<std::string>(),
                    .entry = json.at("entry").get<std::string>(),
                    .device = read_enum<Device>(json.at("device"), device_names),
                    .epsilon = json.at("epsilon").get<double>()};
  for (const Json& argument : json.at("arguments")) manifest.signature.push_back(read_argument(argument));
  check_signature(manifest.signature);
  return manifest;
}

}  // namespace

std::string to_json(const Manifest& manifest) {
  Json json = {{"version", version},
               {"pipeline", manifest.pipeline},
               {"target", manifest.target},
               {"entry", manifest.entry},
               {"device", device_names.at(static_cast<int>(manifest.device))},
               {"epsilon", manifest.epsilon},
               {"arguments", Json::array()}};
  for (const Argument& argument : manifest.signature) json["arguments"].push_back(write_argument(argument));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(const std::string& json) {
  try {
    return read_manifest(parse_versioned<Json>(json, version));
  } catch (const std::exception& error) {
    fail(Error::bad_file, "not a kernel's manifest: {}", error.what());
  }
}

}  // namespace weft
