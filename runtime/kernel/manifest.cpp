#include "runtime/kernel/manifest.h"

#include <weft/number.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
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

/// A constant is written as a number, and any other formula as a list: ["scalar", "n"], ["extent", "a", 1] or ["add",
/// left, right].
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

Formula read_formula(const JsonField& json) {
  if (!json.is_list()) return {.value = json.integer()};
  const std::vector<JsonField> items = json.items();
  const auto item = [&](std::size_t i) {
    if (i >= items.size()) json.refuse("it is too short for a formula");
    return items[i];
  };
  Formula formula{.op = static_cast<Formula::Op>(item(0).choice(op_names))};
  if (formula.op == Formula::Op::constant) {
    formula.value = item(1).integer();
  } else if (reads_argument(formula.op)) {
    formula.argument = item(1).text();
    if (formula.op != Formula::Op::scalar) formula.value = item(2).integer();
  } else {
    formula.operands.push_back(read_formula(item(1)));
    formula.operands.push_back(read_formula(item(2)));
  }
  return formula;
}

Dimension read_dimension(const JsonField& json) {
  Dimension dimension{.extent_is_required = json["extent_is_required"].flag(false)};
  for (const auto& [key, formula] : dimension_formulas) {
    if (const JsonField field = json[key]) dimension.*formula = read_formula(field);
  }
  if (const JsonField estimate = json["estimate"]) dimension.estimate = estimate.integer();
  return dimension;
}

Argument read_argument(const JsonField& json) {
  const std::optional<DType> type = parse_dtype(json["type"].text());
  if (!type) json["type"].refuse("there is no such type");
  Argument argument{.name = json["name"].text(),
                    .kind = static_cast<Argument::Kind>(json["kind"].choice(kind_names)),
                    .type = *type,
                    .is_image = json["is_image"].flag(false),
                    .is_updated = json["is_updated"].flag(false)};
  argument.alignment = static_cast<int>(json["alignment"].integer(0, 1 << 30));
  if (std::popcount(static_cast<unsigned>(argument.alignment)) > 1)
    json["alignment"].refuse("it must be a power of two");
  for (const JsonField& dimension : json["dimensions"].items())
    argument.dimensions.push_back(read_dimension(dimension));
  if (const JsonField value = json["default"]) {
    argument.default_value = value.is_text() ? parse_number<double>(value.text()) : value.number();
    if (!argument.default_value) value.refuse("it must be a number");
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

}  // namespace

Manifest read_manifest(const JsonField& json) {
  json["version"].check_version(version);
  Manifest manifest{.pipeline = json["pipeline"].text(),
                    .target = json["target"].text(),
                    .entry = json["entry"].text(),
                    .device = static_cast<Device>(json["device"].choice(device_names)),
                    .epsilon = json["epsilon"].number()};
  for (const JsonField& argument : json["arguments"].items()) manifest.signature.push_back(read_argument(argument));
  check_signature(manifest.signature);
  return manifest;
}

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
  return parse_manifest_with(read_manifest, json, "a kernel's manifest");
}

}  // namespace weft
