#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/kernel/manifest.h"

namespace weft {

/// The contents of the manifest.json that `weft compile` writes into a bundle.
struct BundleManifest {
  static constexpr int version = 1;

  std::string name;  ///< The prefix of the bundle's C functions, and the name in `lib<name>.so`.
  /// One manifest for each target. A call uses the first target that the processor supports.
  std::vector<Manifest> targets;
  /// The oldest major CUDA release whose driver can run the bundle. It is 0 if none is needed or none was recorded.
  int cuda_release = 0;
  bool is_graph = false;
};

BundleManifest parse_bundle_manifest(const std::string& json);
BundleManifest read_bundle_manifest(const std::filesystem::path& folder);

bool is_c_identifier(const std::string& name);

}  // namespace weft
