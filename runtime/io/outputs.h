#pragma once

#include <weft/files.h>

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/io/file.h"

/// Decides which existing files Weft may overwrite. Every output path that a user names goes through `claim_output`.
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
  /// Checks the files, and returns the nearest existing ancestor of the folder. Staging there leaves no empty folder
  /// after a failure, and keeps each rename within one file system.
  std::filesystem::path claim() const;

  std::filesystem::path folder_;
  std::vector<std::string> files_;
  IsOwn is_own_;
  TempDir staging_;
};

/// Reads an existing output for an `IsOwn` test, without recording it as an input.
std::string read_existing_output(const std::filesystem::path& path);

}  // namespace weft
