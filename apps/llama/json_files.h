#pragma once

#include <weft/json.h>

#include <filesystem>

namespace weft::llama {

/// A JSON file of a model's folder. Python wrote it and reads it, so a repeated key takes its last value.
inline JsonField read_json(const std::filesystem::path& path) {
  return JsonField::read(path, {.max_depth = 256, .allow_repeated_keys = true});
}

/// The same, but a missing file stands for an empty object.
inline JsonField read_json_if_present(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? read_json(path) : JsonField::parse("{}");
}

inline double positive_number(const JsonField& field) {
  if (!field.is_number() || field.number() <= 0) field.refuse("it must be a positive number");
  return field.number();
}

}  // namespace weft::llama
