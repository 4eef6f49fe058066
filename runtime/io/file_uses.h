#pragma once

#include <filesystem>
#include <string>

/// The record of what one command reads and writes, by which no file is both. Two paths are one file if they lead to
/// the same place or to the same inode. Outside a command nothing is recorded.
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
