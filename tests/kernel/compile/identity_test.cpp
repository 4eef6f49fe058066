// What makes two compilations the same one.

#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/describe.h>
#include <weft/schedule_builder.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/cache/cache.h"
#include "runtime/io/file.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

/// An empty cache, in use while this lives.
class FreshCache {
 public:
  FreshCache() { setenv("WEFT_CACHE_DIR", folder_.path().c_str(), 1); }
  ~FreshCache() { setenv("WEFT_CACHE_DIR", previous_.c_str(), 1); }

  /// Whether compiling these leaves the cache's kernels as they were.
  bool hits(const Algorithm& algorithm, const auto& schedule, const Target& target = Target()) const {
    const auto before = kernels();
    compile(algorithm, schedule, target);
    return kernels() == before;
  }

 private:
  std::map<fs::path, fs::file_time_type> kernels() const {
    std::map<fs::path, fs::file_time_type> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_.path())) {
      if (entry.path().filename() == "kernel.so") found[entry.path()] = entry.last_write_time();
    }
    return found;
  }

  fs::path previous_ = cache_folder();
  TempDir folder_;
};

TEST_CASE("the cache's key is what shapes the code, and nothing else") {
  const FreshCache cache;
  const Algorithm diamond("diamond");
  const ScheduleFile file = ScheduleFile::parse("output.split(y, yo, yi, 2);");
  CHECK(!cache.hits(diamond, file));
  CHECK(cache.hits(diamond, file));
  CHECK(cache.hits(Algorithm("diamond"), file));
  CHECK(cache.hits(diamond, ScheduleFile::parse("// Pairs.\nint n = 1;\noutput\n  .split(y,yo,yi, n + 1) ;", "other")));

  CHECK(!cache.hits(diamond, ScheduleFile::parse("output.split(y, yo, yi, 3);")));
  CHECK(!cache.hits(Algorithm("box_chain", {.params = {{"stages", "1"}}}), file));
  CHECK(!cache.hits(Algorithm("diamond", {.type = DType::u8}), file));
  CHECK(!cache.hits(Algorithm("diamond", {.params = {{"divisor", "5"}}}), file));
  CHECK(!cache.hits(diamond, file, Target("host-enable_llvm_loop_opt")));
}

TEST_CASE("the builder and a file give the same kernel") {
  const FreshCache cache;
  const Algorithm diamond("diamond");
  ScheduleBuilder builder;
  const auto output = builder.func("output");
  output.split("y", "yo", "yi", 8, "GuardWithIf").parallel("yo");
  builder.func("base").in(builder.func("left")).store_at(output, "yo").compute_at(output, "yi");
  CHECK(!cache.hits(diamond, builder.schedule()));
  CHECK(cache.hits(diamond, ScheduleFile::parse("output.split(y, yo, yi, 8, TailStrategy::GuardWithIf).parallel(yo);"
                                                "base.in(left).store_at(output, yo).compute_at(output, yi);")));
}

TEST_CASE("names are the same each time that a generator is built") {
  const FreshCache cache;
  const ScheduleFile file =
      ScheduleFile::parse("f0.compute_root().update().unroll(r0); step[1].compute_at(output, v0);");
  for (const bool again : {false, true}) {
    const Algorithm algorithm("nameless");
    std::vector<std::string> names;
    for (const FuncDescription& func : describe_funcs(algorithm)) names.push_back(func.name + " " + func.vars.at(0));
    CHECK(names == std::vector<std::string>{"f0 v0", "step_0 v0", "step_1 v0", "output v0"});
    CHECK(cache.hits(algorithm, file) == again);
  }
}

}  // namespace
}  // namespace weft::test
