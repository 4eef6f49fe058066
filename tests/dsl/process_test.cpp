#include "dsl/compile/process.h"

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <thread>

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

}  // namespace
}  // namespace weft::test
