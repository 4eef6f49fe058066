#include "runtime/host/cgroup_limits.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace weft {
namespace {

namespace fs = std::filesystem;

/// One mount of a cgroup hierarchy.
struct Mount {
  fs::path top;  ///< The cgroup at the mount's root. In a container that is often not the hierarchy's root.
  fs::path folder;
  std::string controllers;  ///< The mount's options, which name its controllers, between commas. Empty for v2.
};

/// mountinfo escapes a space, and a few other bytes, as a backslash and three octal digits.
std::string unescape(const std::string& text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '\\' && i + 3 < text.size();
    plain +=
        is_escape ? static_cast<char>((text[i + 1] & 7) << 6 | (text[i + 2] & 7) << 3 | (text[i + 3] & 7)) : text[i];
    if (is_escape) i += 3;
  }
  return plain;
}

std::vector<Mount> read_mounts(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped, top, folder, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> folder;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    mounts.push_back({unescape(top), root / fs::path(unescape(folder)).relative_path(),
                      type == "cgroup2" ? "" : "," + options + ","});
  }
  return mounts;
}

/// Lowers `limit` to the number that a file holds. A missing file, or "max", is no limit.
void lower_to(double& limit, const fs::path& file) {
  if (double value = 0; std::ifstream(file) >> value) limit = std::min(limit, value);
}

void apply_group(const fs::path& group, CgroupLimits& limits) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) limits.processors = std::min(limits.processors, quota / period);

  lower_to(limits.memory, group / "memory.max");
  lower_to(limits.swap, group / "memory.swap.max");
  if (!std::ifstream(group / "memory.limit_in_bytes")) return;
  lower_to(limits.memory, group / "memory.limit_in_bytes");
  lower_to(limits.memory_and_swap, group / "memory.memsw.limit_in_bytes");
  // In cgroup v1, memory.stat also gives the limits of ancestors that lie outside the mount.
  std::ifstream statistics(group / "memory.stat");
  std::string name;
  for (double value = 0; statistics >> name >> value;) {
    if (name == "hierarchical_memory_limit") limits.memory = std::min(limits.memory, value);
    if (name == "hierarchical_memsw_limit") limits.memory_and_swap = std::min(limits.memory_and_swap, value);
  }
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  const std::vector<Mount> mounts = read_mounts(root);
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    for (const Mount& mount : mounts) {
      const bool is_same_hierarchy = controllers.empty()
                                         ? mount.controllers.empty()
                                         : mount.controllers.find("," + controllers + ",") != std::string::npos;
      const fs::path below = fs::path(path).lexically_relative(mount.top);
      if (!is_same_hierarchy || below.empty() || *below.begin() == "..") continue;
      fs::path group = mount.folder;
      apply_group(group, limits);
      for (const fs::path& name : below) {
        if (name != ".") apply_group(group /= name, limits);
      }
    }
  }
  return limits;
}

}  // namespace weft
