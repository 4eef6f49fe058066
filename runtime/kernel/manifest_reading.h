#pragma once

#include <weft/error.h>
#include <weft/json.h>

#include <filesystem>
#include <string>

#include "runtime/io/file.h"
#include "runtime/kernel/manifest.h"

/// The parsing that a kernel's manifest and a bundle's manifest share.
namespace weft {

/// Gives the JSON of a manifest to `read`. Its errors say that the text is not `what`, such as "a kernel's manifest".
template <class Read>
auto parse_manifest_with(const Read& read, const std::string& text, const std::string& what) {
  try {
    // Formulas are nested lists that are walked recursively, so limit the depth.
    return read(JsonField::parse(text, {.max_depth = 256}));
  } catch (const Error& error) {
    throw error.within("not " + what, Error::bad_file);
  }
}

/// Reads a kernel's manifest, which may be part of a bundle's.
Manifest read_manifest(const JsonField& json);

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
