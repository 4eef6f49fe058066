#include "dsl/kernel/compile/process.h"

#include <dlfcn.h>
#include <doctest/doctest.h>
#include <weft/run_program.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <latch>
#include <mutex>
#include <thread>

#include "dsl/kernel/compile/generator_file.h"
#include "runtime/support/fail.h"

namespace weft::test {
namespace {

bool open_and_close(const char* library) {
  void* handle = dlopen(library, RTLD_NOW);
  return handle != nullptr && dlclose(handle) == 0;
}

TEST_CASE("a compile's child can open libraries, though another thread was opening one") {
  REQUIRE(open_and_close("libresolv.so.2"));
  const std::jthread loader([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      open_and_close("libresolv.so.2");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  });
  for (int i = 0; i < 40; ++i) {
    CHECK(run_isolated([] { return open_and_close("libutil.so.1") ? "opened" : "failed"; }, {}, 20) == "opened");
  }
}

TEST_CASE("a child that inherits another thread's lock is replaced" *
          doctest::skip(!std::ifstream("/proc/self/wchan"))) {
  std::mutex mutex;
  std::latch held(1);
  const std::jthread holder([&] {
    const std::lock_guard lock(mutex);
    held.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  });
  held.wait();
  const auto work = [&] {
    const std::lock_guard lock(mutex);
    return "locked";
  };
  CHECK(run_isolated(work, {}, 30) == "locked");
}

TEST_CASE("a child's failure shows in a program that ignores SIGCHLD") {
  const auto usual = std::signal(SIGCHLD, SIG_IGN);
  CHECK(run_isolated([] { return "done"; }, {}) == "done");
  CHECK_THROWS_WITH_AS(run_isolated([]() -> std::string { fail("refused"); }, {}), "refused", Error);
  CHECK_THROWS_WITH_AS(run_isolated([]() -> std::string { std::abort(); }, {}), doctest::Contains("Aborted"), Error);
  const ProgramResult echoed = run_program({"echo", "said"});
  CHECK(echoed.succeeded);
  CHECK(echoed.output == "said\n");
  CHECK(!run_program({"false"}).succeeded);
  std::signal(SIGCHLD, usual);
}

TEST_CASE("a user's code that exits is refused, whatever its status") {
  for (const int status : {0, 1, 2, 75}) {
    CAPTURE(status);
    CHECK_THROWS_WITH_AS(try_user_code("it", [=] { std::_Exit(status); }), doctest::Contains("crashed or exited"),
                         Error);
  }
  CHECK(try_user_code("it", [] {}).empty());
  CHECK(try_user_code("it", [] { fail("refused"); }) == "refused");
}

}  // namespace
}  // namespace weft::test
