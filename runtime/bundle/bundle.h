#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/kernel/manifest.h"

namespace weft {

/// What `weft compile` says of a bundle, in its manifest.json.
struct BundleManifest {
  static constexpr int version = 1;

  std::string name;  ///< Of its functions, and of `lib<name>.so`.
  /// One for each processor, of which a call takes the first that it can run.
  std::vector<Manifest> targets;
  /// The oldest major release of CUDA whose driver runs it, or 0 if it needs none or does not say.
  int cuda_release = 0;
  bool is_graph = false;
};

BundleManifest parse_bundle_manifest(const std::string& json);
BundleManifest read_bundle_manifest(const std::filesystem::path& folder);

bool is_c_identifier(const std::string& name);

}  // namespace weft
