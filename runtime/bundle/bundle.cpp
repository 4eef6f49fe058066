#include "runtime/bundle/bundle.h"

#include <algorithm>

#include "runtime/kernel/manifest_reading.h"

namespace weft {
namespace {

BundleManifest read_whole(const JsonField& json) {
  json["version"].check_version(BundleManifest::version);
  BundleManifest manifest{.name = json["name"].text()};
  if (!is_c_identifier(manifest.name)) json["name"].refuse("that is no C identifier");
  if (json["cuda_release"]) manifest.cuda_release = static_cast<int>(json["cuda_release"].integer(0, INT32_MAX));
  for (const JsonField& target : json["targets"].items()) manifest.targets.push_back(read_manifest(target));
  if (manifest.targets.empty()) json["targets"].refuse("a bundle needs at least one");
  // Early version 1 bundles have no "is_graph". In those, only a graph's entry has the same name as its pipeline.
  manifest.is_graph = json["is_graph"].flag(manifest.targets[0].entry == manifest.targets[0].pipeline);
  return manifest;
}

}  // namespace

BundleManifest parse_bundle_manifest(const std::string& json) {
  return parse_manifest_with(read_whole, json, "a bundle's manifest");
}

BundleManifest read_bundle_manifest(const std::filesystem::path& folder) {
  return read_manifest_in(folder, parse_bundle_manifest);
}

bool is_c_identifier(const std::string& name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_letter = [](char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !name.empty() && !is_digit(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return is_letter(c) || is_digit(c); });
}

}  // namespace weft
