#pragma once

#include <filesystem>
#include <string>

/// The record of what one command reads and writes, by which no file is both. Two paths are one file if they lead to
/// the same place or to the same inode. Outside a command nothing is recorded.
namespace weft {

void start_recording_file_uses();

/// Throws if the file is an output. `InputFile` calls this, so only a file that another program reads needs a call.
void note_input(const std::filesystem::path& path);

/// Throws if the file is an input, or an output with another `use`. Writers call `claim_output`, which calls this.
void note_output(const std::filesystem::path& path, const std::string& use);

/// Throws if the file is an input.
void check_is_no_input(const std::filesystem::path& path);

/// While one lives, what its thread reads is no input. It is for looking at a file before replacing or extending it.
class Inspection {
 public:
  Inspection();
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;
  ~Inspection();
};

}  // namespace weft
