#include "runtime/cache/cache.h"

#include <doctest/doctest.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/error.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "runtime/cache/cache_store.h"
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

TEST_CASE_FIXTURE(EmptyCache, "users who share a cache keep it under its limit" * doctest::skip(geteuid() != 0)) {
  const Setting limit("WEFT_CACHE_MAX_MB", "1");
  constexpr gid_t team = 60000;
  const auto fill_as = [&](uid_t user, mode_t mask, int entries) {
    const auto fill = [&] {
      umask(mask);
      if (setgroups(1, &team) != 0 || setgid(user) != 0 || setuid(user) != 0) return false;
      bool all_kept = true;
      for (int i = 0; i < entries; ++i) {
        const std::string key = std::to_string(user) + " " + std::to_string(i);
        store(key, std::string(100000, 'x'));
        all_kept &= find_cached(key).has_value();
      }
      return all_kept;
    };
    CHECK(status_of(in_child(fill)) == 0);
  };
  const auto has_first_entry = [] { return find_cached("60001 0").has_value(); };
  const auto mode_of = [](const fs::path& path) { return static_cast<int>(fs::status(path).permissions()) & 0777; };
  REQUIRE(chown(folder.path().c_str(), 0, team) == 0);

  int mode = 0770;
  mode_t first_mask = 022;
  SUBCASE("in a group's folder") {}
  SUBCASE("in everyone's folder") { mode = 0777; }
  SUBCASE("in a sticky folder") { mode = 01777; }
  SUBCASE("beside a user who shares nothing") { first_mask = 077; }
  REQUIRE(chmod(folder.path().c_str(), mode) == 0);
  fill_as(60001, first_mask, 2);
  const bool may_evict = mode != 01777 && first_mask != 077;
  if (!may_evict) CHECK((mode_of(find_cached("60001 0")->path()) & 022) == 0);
  fill_as(60002, 022, 30);
  const CacheContents left = list_entries(folder.path());
  const std::uint64_t unreadable = first_mask == 077 ? 220000 : 0;
  CHECK(left.bytes <= (1 << 20) + unreadable);
  CHECK(names() == std::ssize(left.keys) + 1);
  CHECK(has_first_entry() == !may_evict);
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
