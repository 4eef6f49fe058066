#include "runtime/support/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <weft/run_program.h>

#include <csignal>
#include <cstring>

#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

[[noreturn]] void fail_to_run(const std::string& program, int error) {
  const bool is_exhausted = error == ENOMEM || error == EAGAIN;
  throw Error(is_exhausted ? Error::memory_limit : Error::missing_dependency,
              fmt::format("cannot run {}: {}", program, std::strerror(error)),
              is_exhausted ? "" : "install it, or put it on the PATH");
}

std::string contents_of(const Descriptor& file) {
  std::string text(lseek(file.get(), 0, SEEK_END), '\0');
  text.resize(std::max<ssize_t>(0, pread(file.get(), text.data(), text.size(), 0)));
  return text;
}

}  // namespace

Descriptor keep_descriptor(int descriptor) {
  constexpr int lowest = 10;
  const Descriptor original(descriptor);
  Descriptor kept(original ? fcntl(descriptor, F_DUPFD_CLOEXEC, lowest) : -1);
  if (!kept) fail(Error::cannot_write, "cannot open a channel to a child process: {}", std::strerror(errno));
  return kept;
}

Descriptor memory_file() { return keep_descriptor(memfd_create("weft", MFD_CLOEXEC)); }

pid_t spawn(const std::vector<std::string>& arguments, const std::vector<int>& descriptors, bool is_detached) {
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(descriptors); ++i) {
    if (descriptors[i] == null_device) {
      posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, descriptors[i], i);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, static_cast<int>(descriptors.size()));

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (is_detached ? POSIX_SPAWN_SETPGROUP : 0));
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  // A child that shares the host's terminal must go on ignoring what the host ignores, as under nohup.
  sigaddset(&signals, SIGCHLD);
  if (is_detached) sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  const auto cleanup_lock = defer_cleanup();
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_to_run(arguments[0], error);
  return child;
}

std::optional<int> wait_for_exit(pid_t process) {
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(process, &status, 0)) == process ? std::optional(status) : std::nullopt;
}

ProgramResult run_program(const std::vector<std::string>& arguments, std::string_view input) {
  // The host may swallow its children's exit statuses. So the program is the child of a shell, which writes the status
  // to descriptor 3. The arguments are that shell's positional parameters, and are never parsed.
  std::vector<std::string> command = {"/bin/sh", "-c", R"((exec "$@" 2>&1 3>&-); printf %s $? >&3)", "sh"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Descriptor source = memory_file(), output = memory_file(), report = memory_file();
  if (!input.empty() && pwrite(source.get(), input.data(), input.size(), 0) != std::ssize(input)) {
    fail(Error::cannot_write, "cannot give {} its input of {} bytes", arguments[0], input.size());
  }
  wait_for_exit(spawn(command, {source.get(), output.get(), null_device, report.get()}, /*is_detached=*/false));
  const std::string status = contents_of(report);
  // POSIX reserves these two for a program that is not found, and one that cannot be executed.
  if (status == "127" || status == "126") fail_to_run(arguments[0], status == "127" ? ENOENT : EACCES);
  return {status == "0", contents_of(output)};
}

}  // namespace weft
