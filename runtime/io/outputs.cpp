#include "runtime/io/outputs.h"

#include "runtime/io/elements.h"
#include "runtime/io/file_uses.h"
#include "runtime/io/safetensors.h"
#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Refuses to overwrite a .safetensors file that holds other tensors than `replaced`. It tests the content and not the
/// extension, since a link or a typo can point any output at a model's weights.
void check_keeps_tensors(const fs::path& path, const std::set<std::string>& replaced) {
  if (std::error_code missing; !fs::is_regular_file(path, missing)) return;
  const UntrackedReads untracked;
  InputFile file(path);
  if (!has_safetensors_header(file)) return;
  for (const auto& [name, entry] : read_safetensors_header(file)) {
    if (replaced.contains(name)) continue;
    throw Error(
        Error::cannot_write,
        fmt::format("{}: cannot write: it holds the tensor {}, which would be lost", path.string(), excerpt(name)),
        "name another file, or delete this one");
  }
}

}  // namespace

void claim_output(const fs::path& path, const std::string& use, const std::set<std::string>& replaced_tensors) {
  check_writable(path);
  note_output(path, use);
  check_keeps_tensors(path, replaced_tensors);
}

OutputFolder::OutputFolder(fs::path folder, std::vector<std::string> files, IsOwn is_own)
    : folder_(std::move(folder)), files_(std::move(files)), is_own_(std::move(is_own)), staging_(claim()) {}

fs::path OutputFolder::claim() const {
  fs::path nearest = fs::absolute(folder_);
  while (!fs::exists(nearest)) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest)) fail(Error::cannot_write, "{} is not a folder", nearest.string());
  if (!fs::exists(folder_)) return nearest;
  const UntrackedReads untracked;
  for (const std::string& file : files_) {
    const fs::path path = folder_ / file;
    claim_output(path, file);
    const fs::file_status status = fs::symlink_status(path);
    if (!fs::exists(status) || (fs::is_regular_file(status) && is_own_(path))) continue;
    throw Error(
        Error::cannot_write,
        fmt::format("{}: cannot write: Weft did not make this file, or it has been changed since", path.string()),
        "name another folder, or move the file away");
  }
  return nearest;
}

void OutputFolder::commit(const std::set<std::string>& may_keep_date) const {
  const auto cleanup_lock = defer_cleanup();
  fs::create_directories(folder_);
  claim();  // Again, since making the files may have taken minutes.
  for (const std::string& file : files_) {
    const fs::path from = staging() / file, to = folder_ / file;
    const bool stays =
        may_keep_date.contains(file) && fs::exists(to) && read_existing_output(to) == read_existing_output(from);
    if (!stays) fs::rename(from, to);
  }
}

std::string read_existing_output(const fs::path& path) {
  constexpr std::size_t max_bytes = std::size_t{2} << 30;
  const UntrackedReads untracked;
  return read_file(path, max_bytes);
}

}  // namespace weft
