#include "runtime/cache.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/error.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "runtime/io/file.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Sets an environment variable for a scope.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

struct EmptyCache {
  TempDir folder;
  Setting setting{"WEFT_CACHE_DIR", folder.path()};

  std::ptrdiff_t names() const { return std::distance(fs::directory_iterator(folder.path()), {}); }
};

CacheEntry store(const std::string& key, const std::string& content = "content") {
  return cached_folder(key, [&](const fs::path& folder) { write_file(folder / "file", content); });
}

std::string content_of(const CacheEntry& entry) { return read_file(entry.path() / "file", 1 << 20); }

template <class Action>
pid_t in_child(const Action& action) {
  const pid_t child = fork();
  if (child == 0) _exit([&]() noexcept { return action() ? 0 : 1; }());
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("the hash is XXH3-128") { CHECK(content_hash("") == "99aa06d3014798d86001c324468d497f"); }

TEST_CASE("the cache's folder follows the environment") {
  const Setting own("WEFT_CACHE_DIR", ""), home("HOME", "/home/ada"), relative("XDG_CACHE_HOME", "relative");
  CHECK(cache_folder() == "/home/ada/.cache/weft");
  const Setting xdg("XDG_CACHE_HOME", "/xdg");
  CHECK(cache_folder() == "/xdg/weft");
  const Setting chosen("WEFT_CACHE_DIR", "/chosen");
  CHECK(cache_folder() == "/chosen");
}

TEST_CASE_FIXTURE(EmptyCache, "an entry is built once") {
  CHECK_FALSE(find_cached("key"));
  CHECK_FALSE(store("key", "first").was_cached());
  CHECK(store("key", "second").was_cached());
  CHECK(content_of(*find_cached("key")) == "first");
  CHECK_FALSE(find_cached("another key"));
}

TEST_CASE_FIXTURE(EmptyCache, "a damaged entry is rebuilt") {
  const fs::path path = store("key").path();
  SUBCASE("a cut-off file") { fs::resize_file(path / "file", 3); }
  SUBCASE("a changed byte") { write_file(path / "file", "contest"); }
  SUBCASE("a lost file") { fs::remove(path / "file"); }
  SUBCASE("lost checksums") { fs::remove(path / ".checksums"); }
  SUBCASE("a file in place of the folder") {
    fs::remove_all(path);
    write_file(path, "");
  }
  CHECK_FALSE(store("key", "rebuilt").was_cached());
  CHECK(content_of(store("key")) == "rebuilt");
}

TEST_CASE_FIXTURE(EmptyCache, "a failed build leaves nothing") {
  const auto build = [](const fs::path& folder) {
    write_file(folder / "file", "half");
    throw Error("no good");
  };
  CHECK_THROWS_WITH(cached_folder("key", build), "no good");
  CHECK(names() == 0);
}

TEST_CASE_FIXTURE(EmptyCache, "a killed build is never found, and is swept away") {
  const auto die = [](const fs::path& folder) {
    write_file(folder / "file", "half");
    std::raise(SIGKILL);
  };
  CHECK(status_of(in_child([&] { return cached_folder("key", die).was_cached(); })) != 0);
  REQUIRE(names() == 1);
  const fs::path abandoned = *fs::directory_iterator(folder.path());
  fs::last_write_time(abandoned, fs::last_write_time(abandoned) - 2h);
  CHECK(content_of(store("key")) == "content");
  CHECK_FALSE(fs::exists(abandoned));
}

TEST_CASE_FIXTURE(EmptyCache, "processes share an empty cache") {
  std::vector<pid_t> children(6);
  for (pid_t& child : children) {
    child = in_child([] {
      int right = 0;
      for (int key = 0; key < 20; ++key) right += content_of(store(std::to_string(key))) == "content";
      return right == 20;
    });
  }
  for (const pid_t child : children) CHECK(status_of(child) == 0);
  CHECK(names() == 20 + 1);  // With the ledger.
}

TEST_CASE_FIXTURE(EmptyCache, "threads share a cache that is too small for their entries") {
  const Setting cap("WEFT_CACHE_MAX_MB", "1");
  std::vector<int> right(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(right.size());
    for (int& count : right) {
      threads.emplace_back([&count] {
        for (char key = 'a'; key <= 'z'; ++key) {
          const std::string content(200'000, key);
          count += content_of(store({key}, content)) == content;
        }
      });
    }
  }
  CHECK(right == std::vector(4, 26));
}

TEST_CASE_FIXTURE(EmptyCache, "a cache that cannot be written only loses caching") {
  write_file(folder.path() / "file", "");
  const Setting blocked("WEFT_CACHE_DIR", folder.path() / "file" / "cache");
  fs::path path;
  {
    const CacheEntry entry = store("key");
    CHECK(content_of(entry) == "content");
    path = entry.path();
  }
  CHECK_FALSE(fs::exists(path));
}

TEST_CASE_FIXTURE(EmptyCache, "the least recently used entries go, and nothing else") {
  const Setting limit("WEFT_CACHE_MAX_MB", "1");
  const fs::path foreign = folder.path() / content_hash("looks like ours");
  write_file(foreign, "precious");
  const CacheEntry held = store("held");
  for (int key = 0; key < 8; ++key) {
    store(std::to_string(key), std::string(200000, 'x'));
    CHECK(find_cached("0"));
    std::this_thread::sleep_for(10ms);  // File times are coarse.
  }
  CHECK_FALSE(find_cached("1"));
  CHECK(find_cached("7"));
  CHECK(names() <= 5 + 3);
  CHECK(content_of(held) == "content");
  CHECK(fs::exists(foreign));

  const Setting nonsense("WEFT_CACHE_MAX_MB", "2GB");
  CHECK_THROWS_WITH(store("new"), doctest::Contains("WEFT_CACHE_MAX_MB is '2GB'"));
}

}  // namespace
}  // namespace weft
