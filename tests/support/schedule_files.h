#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

namespace weft::test {

/// Those of a folder of schedules, without its plans, by name.
inline std::vector<std::filesystem::path> schedule_files(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  std::erase_if(files, [](const std::filesystem::path& file) { return file.extension() != ".sched"; });
  std::ranges::sort(files);
  return files;
}

}  // namespace weft::test
