#pragma once

// Writes bundles: folders with a C header and libraries that need nothing of Weft. <weft/bundle.h> loads one.

#include <weft/bundle.h>
#include <weft/dispatch.h>
#include <weft/workload.h>

#include <filesystem>
#include <string>
#include <vector>

namespace weft {

/// Reads a list with commas between, the newest processor first. Beside a Target's own names there are x86-64-v1 to
/// x86-64-v4, and `cuda` goes with the plainest processor of this kind. Refuses a target that could never be chosen.
std::vector<Target> bundle_targets(const std::string& list, const std::string& arch = "");

/// The text, with an underscore for each character that the name of a C function cannot hold.
std::string bundle_name(std::string text);

/// A pipeline for one target.
struct BundleJob {
  Algorithm algorithm;
  Schedule schedule;
  Target target;
};

/// Refuses a workload that gives a scalar input, since that stays an argument of the bundle's function.
BundleJob bundle_job(const Workload& workload, const ScheduleChoice& schedule = {});

struct WrittenBundle {
  std::string name;
  std::filesystem::path folder;
  std::vector<std::string> files;    ///< The two libraries, the header and, last, the manifest.
  std::vector<std::string> targets;  ///< As Halide spells them.
  Device device = Device::cpu;       ///< Where a call takes its tensors.
};

/// Writes all the bundle's files, or none of them. A call of the bundle takes the first job that its processor can run.
WrittenBundle write_bundle(const std::vector<BundleJob>& jobs, const std::string& name,
                           const std::filesystem::path& folder);

/// The same for a typed graph, with options for each target.
WrittenBundle write_bundle(const Graph& graph, const std::vector<GraphOptions>& targets, const std::string& name,
                           const std::filesystem::path& folder);

std::string to_string(const WrittenBundle& bundle);
std::string to_json(const WrittenBundle& bundle);

struct BundleRunResult {
  std::string target;
  double seconds = 0;  ///< Of one launch.
  Tensors outputs;     ///< Of the first launch. A picture is H×W×C, as in its file.
  OutputFiles files;
};

/// Runs a bundle on the given inputs or else on seeded random ones, writes the output files and times a launch. The
/// bundle is compiled already, so the `target`, `type` and `includes` of the options play no part.
BundleRunResult run(const Bundle& bundle, const WorkloadOptions& options = {});

std::string to_string(const BundleRunResult& result);
std::string to_json(const BundleRunResult& result);

}  // namespace weft
