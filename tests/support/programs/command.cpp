#include "tests/support/programs/command.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/tensor_io.h>

#include <set>

namespace weft::test {

namespace fs = std::filesystem;

Outcome Workspace::run(const std::string& program, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), fs::read_symlink("/proc/self/exe").replace_filename(program));
  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

  // Whether a step is slow enough to show depends on the machine, so only a test that asks for progress gets it.
  setenv("WEFT_PROGRESS_SECONDS", "inf", /*overwrite=*/0);
  const TempDir streams;
  const fs::path out = streams.path() / "out", err = streams.path() / "err";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addchdir_np(&actions, folder_.path().c_str());
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  REQUIRE(error == 0);
  int status = 0;
  rusage usage{};
  REQUIRE(wait4(child, &status, 0, &usage) == child);
  const auto seconds = [](const timeval& time) { return double(time.tv_sec) + 1e-6 * double(time.tv_usec); };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(out, 1 << 24), read_file(err, 1 << 20),
          seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss << 10};
}

std::string Workspace::succeeds(const std::vector<std::string>& arguments) const {
  const Outcome outcome = weft(arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return outcome.out;
}

std::string Workspace::fails(const std::vector<std::string>& arguments, int status) const {
  const auto files = [&] { return std::set<fs::path>(fs::directory_iterator(folder_.path()), {}); };
  const std::set<fs::path> before = files();
  const Outcome outcome = weft(arguments);
  INFO(outcome.out, outcome.err);
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  CHECK(files() == before);
  return outcome.err;
}

Tensor Workspace::write_random(const std::string& name, DType type, const Shape& shape) const {
  Tensor tensor = Tensor::random(type, shape, std::hash<std::string>()(name));
  write_tensor(*this / name, tensor);
  return tensor;
}

}  // namespace weft::test
