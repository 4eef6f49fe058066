#pragma once

#include <filesystem>
#include <string>

#include "runtime/io/file.h"
#include "runtime/support/fail.h"

/// What a kernel's manifest and a bundle's have in common.
namespace weft {

/// Parses JSON whose field `version` must be this one. Its depth is limited, since formulas are walked by recursion.
template <class Json>
Json parse_versioned(const std::string& text, int version) {
  static constexpr int max_depth = 256;
  Json json = Json::parse(text, [](int depth, typename Json::parse_event_t, Json&) {
    if (depth > max_depth) fail(Error::bad_file, "it is nested more than {} deep", max_depth);
    return true;
  });
  if (json.at("version") != version) {
    fail(Error::newer_version, "its version is {}, and this release reads version {}", json.at("version").dump(),
         version);
  }
  return json;
}

/// Gives the text of a folder's manifest.json to `parse`, and names the file in its errors.
template <class Parse>
auto read_manifest_in(const std::filesystem::path& folder, const Parse& parse) {
  constexpr std::size_t max_bytes = std::size_t{16} << 20;
  const std::filesystem::path path = folder / "manifest.json";
  const std::string text = read_file(path, max_bytes);
  try {
    return parse(text);
  } catch (const Error& error) {
    throw error.within(path.string(), Error::bad_file);
  }
}

}  // namespace weft
