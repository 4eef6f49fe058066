#pragma once

#include <filesystem>
#include <string>

/// Records the files that a command reads and writes, so that it cannot overwrite one of its own inputs. Two paths
/// count as one file if they resolve to the same path or inode. Outside a command nothing is recorded.
namespace weft {

void start_recording_file_uses();

/// Records an input, and throws if it is an output. `InputFile` calls this, so call it only for a file that another
/// program reads.
void note_input(const std::filesystem::path& path);

/// Records an output, and throws if it is an input or an output with another `use`. Call it through `claim_output`.
void note_output(const std::filesystem::path& path, const std::string& use);

/// Throws if the file is an input.
void check_is_no_input(const std::filesystem::path& path);

/// While this lives, the thread's reads are not recorded as inputs. Use it to examine a file before replacing it.
class UntrackedReads {
 public:
  UntrackedReads();
  UntrackedReads(const UntrackedReads&) = delete;
  UntrackedReads& operator=(const UntrackedReads&) = delete;
  ~UntrackedReads();
};

}  // namespace weft
