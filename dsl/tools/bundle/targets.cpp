#include <weft/bundle_tools.h>

#include <map>
#include <sstream>

#include "dsl/kernel/algorithm/ir.h"
#include "runtime/host/processor.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Feature = Halide::Target::Feature;

Target parse_target(const std::string& name, const std::string& arch) {
  static const std::map<std::string, std::string> levels = {
      {"x86-64-v1", "x86-64-linux"},
      {"x86-64-v2", "x86-64-linux-sse41"},
      {"x86-64-v3", "x86-64-linux-sse41-avx-avx2-f16c-fma"},
      {"x86-64-v4", "x86-64-linux-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake"}};
  const Halide::Target host = Halide::get_host_target();
  const std::string plain = Halide::Target(host.os, host.arch, host.bits).to_string();
  Target target(levels.contains(name) ? levels.at(name) : name == "cuda" ? plain + "-cuda" : name, arch);
  const Halide::Target wanted = halide_target(target);
  if (wanted.os != host.os || wanted.arch != host.arch || wanted.bits != host.bits) {
    fail("a bundle holds this installation's runtime, which is for {}, so it cannot be for {}", plain, name);
  }
  std::istringstream features(target.halide());
  for (std::string feature; std::getline(features, feature, '-');) {
    if (!is_undetectable(feature)) continue;
    throw Error(Error::bad_argument, fmt::format("a bundle cannot tell whether a processor has {}", feature),
                "leave it out of the target");
  }
  return target;
}

/// Whether every processor that runs `later` runs `earlier` too.
bool shadows(const Target& earlier, const Target& later) {
  const Halide::Target first = halide_target(earlier), second = halide_target(later);
  for (int feature = 0; feature < Feature::FeatureEnd; ++feature) {
    if (first.has_feature(static_cast<Feature>(feature)) && !second.has_feature(static_cast<Feature>(feature)))
      return false;
  }
  return true;
}

}  // namespace

std::vector<Target> bundle_targets(const std::string& list, const std::string& arch) {
  std::vector<Target> targets;
  std::vector<std::string> names;
  std::istringstream text(list + ",");
  for (std::string name; std::getline(text >> std::ws, name, ',');) {
    const Target target = parse_target(name, arch);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const auto has_context = [](const Target& each) { return halide_target(each).has_feature(Feature::UserContext); };
      if (targets[i].api() != target.api() || has_context(targets[i]) != has_context(target)) {
        throw Error(Error::bad_argument,
                    fmt::format("the targets {} and {} differ in more than their processor", names[i], name),
                    "make a bundle for each");
      }
      if (shadows(targets[i], target)) {
        throw Error(Error::bad_argument, fmt::format("{} would never run, since {} comes before it", name, names[i]),
                    "put the newest processor first");
      }
    }
    targets.push_back(target);
    names.push_back(name);
  }
  return targets;
}

}  // namespace weft
