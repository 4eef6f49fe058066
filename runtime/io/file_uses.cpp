#include "runtime/io/file_uses.h"

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <optional>

#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// A pipe or a device loses nothing by being written, so only a regular file has one.
std::optional<std::pair<dev_t, ino_t>> inode_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

struct Use {
  fs::path spelling;
  std::string purpose;
};

/// Files by their resolved paths, with an index that finds their hard links.
class Files {
 public:
  void add(const fs::path& path, const std::string& purpose) {
    const fs::path target = resolve_links(path);
    uses_.emplace(target, Use{path, purpose});
    if (const auto inode = inode_of(path)) targets_[*inode] = target;
  }

  const Use* find(const fs::path& path) const {
    if (const auto found = uses_.find(resolve_links(path)); found != uses_.end()) return &found->second;
    const auto inode = inode_of(path);
    const auto linked = inode ? targets_.find(*inode) : targets_.end();
    // A deleted file's inode may have been reused.
    return linked != targets_.end() && inode_of(linked->second) == inode ? &uses_.at(linked->second) : nullptr;
  }

 private:
  std::map<std::string, Use> uses_;
  std::map<std::pair<dev_t, ino_t>, std::string> targets_;
};

struct FileUses {
  std::mutex mutex;
  Files inputs, outputs;
};

FileUses* record = nullptr;
thread_local int untracked_depth = 0;

[[noreturn]] void refuse_to_replace(const fs::path& output, const fs::path& input) {
  throw Error(Error::cannot_write,
              fmt::format("{}: cannot write: this command reads it{}", output.string(),
                          output == input ? "" : ", as " + input.string()),
              "name another file, and afterwards move it over this one if you mean to replace it");
}

}  // namespace

void start_recording_file_uses() { record = new FileUses; }

void note_input(const fs::path& path) {
  if (record == nullptr || untracked_depth > 0 || !inode_of(path)) return;
  const std::lock_guard lock(record->mutex);
  record->inputs.add(path, "");
  if (const Use* output = record->outputs.find(path)) refuse_to_replace(output->spelling, path);
}

void note_output(const fs::path& path, const std::string& use) {
  check_is_no_input(path);
  if (std::error_code missing; record == nullptr || fs::is_other(path, missing)) return;
  const std::lock_guard lock(record->mutex);
  if (const Use* output = record->outputs.find(path); output != nullptr && output->purpose != use) {
    throw Error(
        Error::cannot_write,
        fmt::format("{}: cannot write: both {} and {} would go to this file", path.string(), output->purpose, use),
        "name another file");
  }
  record->outputs.add(path, use);
}

void check_is_no_input(const fs::path& path) {
  if (record == nullptr || !inode_of(path)) return;
  const std::lock_guard lock(record->mutex);
  if (const Use* input = record->inputs.find(path)) refuse_to_replace(path, input->spelling);
}

UntrackedReads::UntrackedReads() { ++untracked_depth; }

UntrackedReads::~UntrackedReads() { --untracked_depth; }

}  // namespace weft
