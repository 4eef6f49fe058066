#include <doctest/doctest.h>
#include <fmt/format.h>
#include <unistd.h>
#include <weft/tensor_io.h>

#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>

#include "runtime/cache/cache_store.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

/// Runs y = -(x·x) with a cache of its own.
struct OwnCache : Workspace {
  OwnCache() {
    write_file(*this / "g.json", R"({"version": 1, "inputs": ["x"], "outputs": ["y"], "nodes": [
      {"op": "mul", "inputs": ["x", "x"], "outputs": ["square"]}, {"op": "neg", "inputs": ["square"], "outputs": ["y"]}]})");
  }

  /// `prefix` is further settings of the environment, and then any command that is to run `weft`.
  Outcome in_cache(const Words& arguments, Words prefix = {}) const {
    prefix.insert(prefix.begin(), "WEFT_CACHE_DIR=" + cache.string());
    prefix.push_back(fs::read_symlink("/proc/self/exe").replace_filename("weft"));
    prefix.insert(prefix.end(), arguments.begin(), arguments.end());
    return run("/usr/bin/env", prefix);
  }

  Outcome compute(const std::string& output, const Words& prefix = {}, const std::string& graph = "g.json") const {
    return in_cache({"graph", "run", graph, "-i", "x.npy", "-o", output}, prefix);
  }

  void check_result(const Outcome& outcome, const std::string& output) const {
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(outcome.err.empty());
    const Tensor y = read_tensor(*this / output);
    REQUIRE(y.shape() == x.shape());
    CHECK(std::equal(y.data<float>(), y.data<float>() + y.size(), x.data<float>(),
                     [](float result, float input) { return result == -(input * input); }));
    fs::remove(*this / output);
  }

  void check_computes(const Words& prefix = {}, const std::string& graph = "g.json") const {
    check_result(compute("y.npy", prefix, graph), "y.npy");
  }

  Json ask(const std::string& command) const { return Json::parse(in_cache({"cache", command, "--json"}).out); }
  fs::path first_entry() const { return entry_path(cache, ask("stats")["keys"].at(0)); }

  /// A setting under which this script runs in place of the linker, which every compile needs.
  std::string with_linker(const std::string& script) const {
    fs::create_directory(*this / "tools");
    write_file(*this / "tools/ld", "#!/bin/sh\n" + script + "\n");
    fs::permissions(*this / "tools/ld", fs::perms::owner_all);
    return "PATH=" + (*this / "tools").string();
  }

  const fs::path cache = *this / "cache";
  const Tensor x = write_random("x.npy", DType::f32, {3, 37});
};

TEST_CASE_FIXTURE(OwnCache, "four processes share an empty cache, and a renamed graph compiles nothing") {
  CHECK(ask("stats")["entries"] == 0);
  std::vector<std::future<Outcome>> runs(4);
  for (int i = 0; i < 4; ++i)
    runs[i] = std::async(std::launch::async, [&, i] { return compute(fmt::format("{}.npy", i)); });
  for (int i = 0; i < 4; ++i) check_result(runs[i].get(), fmt::format("{}.npy", i));
  const Json stats = ask("stats");
  CHECK(stats["entries"] == 1);
  CHECK(stats["bytes"] > 0);

  write_file(*this / "other.json", R"({"version": 1, "inputs": ["in"], "outputs": ["out"], "nodes": [
    {"op": "neg", "inputs": ["p"], "outputs": ["out"]}, {"op": "mul", "inputs": ["in", "in"], "outputs": ["p"]}]})");
  check_computes({with_linker("exit 1")}, "other.json");
  CHECK(ask("stats") == stats);
}

TEST_CASE_FIXTURE(OwnCache, "a kill during a write, and a cut-off or damaged entry, lead to a rebuild") {
  CHECK(compute("y.npy", {with_linker("read -r _ _ _ weft _ </proc/$PPID/stat; kill -KILL $weft")}).status < 0);
  CHECK_FALSE(fs::is_empty(cache));
  CHECK(ask("stats")["entries"] == 0);
  check_computes();

  const fs::path library = first_entry() / "kernel.so";
  const std::string whole = read_file(library, 1 << 24);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {whole.substr(0, whole.size() / 2), flipped}) {
    write_file(library, damaged);
    check_computes();
    CHECK(read_file(library, 1 << 24) != damaged);
  }
  check_computes({with_linker("exit 1")});
}

TEST_CASE_FIXTURE(OwnCache, "a read-only cache is still read, and only loses what is new") {
  // Without this power, permissions bind root too.
  const Words unprivileged = getuid() == 0 ? Words{"setpriv", "--bounding-set=-dac_override"} : Words();
  check_computes();
  const fs::path entry = first_entry();
  const auto allow_writing = [&](bool allowed) {
    fs::permissions(cache, fs::perms::owner_write, allowed ? fs::perm_options::add : fs::perm_options::remove);
  };
  allow_writing(false);
  check_computes(unprivileged);
  CHECK(in_cache({"cache", "clear"}, unprivileged).status == 2);
  allow_writing(true);
  fs::remove_all(entry);
  allow_writing(false);
  check_computes(unprivileged);
  CHECK(ask("stats")["entries"] == 0);
  allow_writing(true);
}

TEST_CASE_FIXTURE(OwnCache, "the cap drops old entries, and clear spares what is in use or is not the cache's") {
  const fs::path old = entry_path(cache, std::string(32, 'a'));
  fs::create_directories(old);
  write_file(old / "kernel.so", std::string(2 << 20, 'x'));
  write_file(cache / "notes.txt", "mine");
  CHECK(ask("stats")["bytes"] > 2 << 20);
  check_computes({"WEFT_CACHE_MAX_MB=1"});
  CHECK_FALSE(fs::exists(old));
  CHECK(ask("stats")["entries"] == 1);

  const fs::path abandoned = temporary_path(cache);
  fs::create_directory(abandoned);
  {
    const auto in_use = lock_shared(first_entry());
    CHECK(in_cache({"cache", "clear"}).out.find("kept 1 entry") != std::string::npos);
    CHECK_FALSE(fs::exists(abandoned));
  }
  CHECK(ask("clear")["removed"] == 1);
  CHECK(in_cache({"cache", "stats"}).out.starts_with(cache.string() + ": 0 entries"));
  CHECK(read_file(cache / "notes.txt", 100) == "mine");
}

}  // namespace
}  // namespace weft::test
