#pragma once

#include <weft/compile.h>
#include <weft/dispatch.h>

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/bundle/bundle.h"

namespace weft {

/// From a list with commas between. Beside a Target's own names there are x86-64-v1 to x86-64-v4, and `cuda` means the
/// plainest processor of this kind. Refuses a list in which a target could never be chosen.
std::vector<Target> bundle_targets(const std::string& list, const std::string& arch);

/// A pipeline for one target.
struct BundleJob {
  Algorithm algorithm;
  Schedule schedule;
  Target target;
};

/// The two libraries, the header and, last, the manifest.
std::vector<std::string> bundle_files(const std::string& name);

/// Writes all the bundle's files, or none of them.
BundleManifest write_bundle(const std::vector<BundleJob>& jobs, const std::string& name,
                            const std::filesystem::path& folder);

/// The same for a typed graph, with options for each target.
BundleManifest write_bundle(const Graph& graph, const std::vector<GraphOptions>& targets, const std::string& name,
                            const std::filesystem::path& folder);

}  // namespace weft
