#include "runtime/io/file_uses.h"

#include <map>
#include <mutex>
#include <set>

#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

struct Output {
  fs::path spelling;
  std::string use;
};

/// This stores paths and not inodes, because a deleted file's inode may be reused.
struct FileUses {
  std::mutex mutex;
  std::set<fs::path> inputs;
  std::map<fs::path, Output> outputs;  ///< Keyed by the resolved path.
};

FileUses* record = nullptr;
thread_local int untracked_depth = 0;

/// A pipe or a device loses nothing by being written, so only regular files count.
bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::is_regular_file(a, missing) && fs::equivalent(a, b, missing);
}

[[noreturn]] void refuse_to_replace(const fs::path& output, const fs::path& input) {
  throw Error(Error::cannot_write,
              fmt::format("{}: cannot write: this command reads it{}", output.string(),
                          output == input ? "" : ", as " + input.string()),
              "name another file, and afterwards move it over this one if you mean to replace it");
}

}  // namespace

void start_recording_file_uses() { record = new FileUses; }

void note_input(const fs::path& path) {
  if (record == nullptr || untracked_depth > 0) return;
  const std::lock_guard lock(record->mutex);
  record->inputs.insert(path);
  for (const auto& [target, output] : record->outputs) {
    if (is_same_file(target, path)) refuse_to_replace(output.spelling, path);
  }
}

void note_output(const fs::path& path, const std::string& use) {
  check_is_no_input(path);
  if (std::error_code missing; record == nullptr || fs::is_other(path, missing)) return;
  const fs::path own_target = resolve_links(path);
  const std::lock_guard lock(record->mutex);
  for (const auto& [target, output] : record->outputs) {
    if (output.use == use || (target != own_target && !is_same_file(target, path))) continue;
    throw Error(Error::cannot_write,
                fmt::format("{}: cannot write: both {} and {} would go to this file", path.string(), output.use, use),
                "name another file");
  }
  record->outputs.emplace(own_target, Output{path, use});
}

void check_is_no_input(const fs::path& path) {
  if (std::error_code missing; record == nullptr || !fs::is_regular_file(path, missing)) return;
  const std::lock_guard lock(record->mutex);
  for (const fs::path& input : record->inputs) {
    if (is_same_file(path, input)) refuse_to_replace(path, input);
  }
}

UntrackedReads::UntrackedReads() { ++untracked_depth; }

UntrackedReads::~UntrackedReads() { --untracked_depth; }

}  // namespace weft
