#include "dsl/tools/bundle/own_files.h"

#include <fmt/format.h>

#include "runtime/cache/cache.h"
#include "runtime/io/outputs.h"

namespace weft::bundle {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view checksum_start = "/* Weft replaces this file only while it has this checksum: ";

bool has(const std::string& bytes, std::string_view part) { return bytes.find(part) != std::string::npos; }

bool is_own_header(const std::string& text, const std::string& name) {
  if (const std::size_t seal = text.rfind(checksum_start); seal != std::string::npos) {
    return text == with_checksum(text.substr(0, seal));
  }
  // Early version 1 bundles have no checksum.
  return text.starts_with("/* " + name + ", compiled by Weft for:\n") && text.ends_with("\n#endif\n#endif\n");
}

}  // namespace

std::string with_checksum(const std::string& header) {
  return fmt::format("{}{}{} */\n", header, checksum_start, content_hash(header));
}

bool is_own_file(const fs::path& path, const std::string& name) {
  const std::string bytes = read_existing_output(path);
  if (path.extension() == ".h") return is_own_header(bytes, name);
  // Both libraries hold the manifest's text.
  if (!has(bytes, fmt::format("\n  \"name\": \"{}\",\n  \"targets\": [", name))) return false;
  if (path.extension() != ".json") return true;
  for (const char* extension : {".so", ".a"}) {
    const fs::path library = path.parent_path() / ("lib" + name + extension);
    if (fs::is_regular_file(library)) return has(read_existing_output(library), bytes);
  }
  return true;
}

}  // namespace weft::bundle
