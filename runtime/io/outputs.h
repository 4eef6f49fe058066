#pragma once

#include <weft/files.h>

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/io/file.h"

/// The one rule for what Weft may replace. Every path that a user names goes through `claim_output` before it is
/// written.
namespace weft {

/// Files whose names Weft chooses, in a folder that the user names. They appear together or not at all.
class OutputFolder {
 public:
  /// Says whether an existing file is still as Weft wrote it.
  using IsOwn = std::function<bool(const std::filesystem::path&)>;

  /// Claims the files, and refuses any that exists and is not Weft's own. The folder need not exist yet.
  OutputFolder(std::filesystem::path folder, std::vector<std::string> files, IsOwn is_own);

  /// An absolute path to a private folder, in which to make the files and anything else.
  const std::filesystem::path& staging() const { return staging_.path(); }

  /// Moves the files into place. One whose content is unchanged keeps its date if it is among `may_keep_date`.
  void commit(const std::set<std::string>& may_keep_date = {}) const;

 private:
  /// Returns the nearest folder that exists, so that a failure leaves nothing and a rename never crosses a disk.
  std::filesystem::path claim() const;

  std::filesystem::path folder_;
  std::vector<std::string> files_;
  IsOwn is_own_;
  TempDir staging_;
};

/// The whole of a file that an `IsOwn` is asked about.
std::string read_existing_output(const std::filesystem::path& path);

}  // namespace weft
