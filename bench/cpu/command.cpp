#include <weft/compile.h>
#include <weft/run_program.h>
#include <weft/tensor_io.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "bench/cpu/cases.h"
#include "bench/harness/harness.h"
#include "runtime/support/fail.h"

namespace weft::bench {
namespace {

namespace fs = std::filesystem;

struct Usage {
  double seconds = 0;
  double peak_kib = 0;
};

/// A temporary folder in which `weft` runs with a kernel cache of its own.
class Sandbox {
 public:
  Sandbox() : folder_(fs::temp_directory_path() / "weft-bench-XXXXXX") {
    if (!mkdtemp(folder_.data())) fail("cannot make {}: {}", folder_, std::strerror(errno));
  }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  /// Measures with GNU time, because a direct child would start with this process's peak memory as its own.
  Usage weft(const std::vector<std::string>& arguments) const {
    std::vector<std::string> command = {"time", "-f", "%e %M", "-o", path("usage")};
    command.insert(command.end(), {"env", "WEFT_CACHE_DIR=" + path("cache"), WEFT_PROGRAM});
    command.insert(command.end(), arguments.begin(), arguments.end());
    const ProgramResult result = run_program(command);
    Usage usage;
    if (!result.succeeded || !(std::ifstream(path("usage")) >> usage.seconds >> usage.peak_kib)) {
      fail("weft {} failed:\n{}", fmt::join(arguments, " "), result.output);
    }
    return usage;
  }

 private:
  std::string folder_;
};

/// Each edit changes the strip's height, so no kernel in the cache fits it.
std::function<double()> edit_and_compare() {
  auto measure = [sandbox = std::make_shared<Sandbox>(), strip = 32]() mutable {
    const std::string file = sandbox->path("edited.sched");
    std::ofstream(file) << fmt::format(
        "const int vec = natural_vector_size<float>();\n"
        "blur_y.split(y, yo, yi, {}).parallel(yo).vectorize(x, vec);\n"
        "blur_x.store_at(blur_y, yo).compute_at(blur_y, yi).vectorize(x, vec);\n",
        strip += 8);
    return sandbox->weft({"compare", "blur", file, "--size", "1024x1024"}).seconds;
  };
  measure();  // Caches the reference.
  return measure;
}

/// Each round changes the order of the tiles, so no kernel in the cache fits it.
std::function<double()> compile_for_tensor_cores() {
  return [sandbox = std::make_shared<Sandbox>(), rows = 0]() mutable {
    setenv("WEFT_CACHE_DIR", sandbox->path("cache").c_str(), /*replace=*/1);
    const auto start = std::chrono::steady_clock::now();
    const std::string text = fmt::format("product.tensor_core(128, 256, 64).group_tiles({});", ++rows);
    compile(Algorithm("gemm_bias_gelu", {.type = DType::f16}), ScheduleFile::parse(text), Target("cuda", "sm_90a"));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

constexpr std::int64_t side = 8192;
constexpr double image_mib = side * side * sizeof(float) / double{1 << 20};

std::function<double()> sliding_blur_memory() {
  const auto sandbox = std::make_shared<Sandbox>();
  write_tensor(sandbox->path("in.npy"), Tensor::random(DType::f32, {side, side}, 1));
  return [sandbox] {
    const std::string input = sandbox->path("in.npy");
    return sandbox->weft({"run", "blur", "-s", "sliding", "-i", input, "-o", sandbox->path("out.npy")}).peak_kib / 1024;
  };
}

}  // namespace

void add_command_cases() {
  add_budget("edit_to_timing/1024x1024", {.limit = 1, .unit = "s", .rounds = 5}, edit_and_compare);
  add_budget("peak_memory/8192x8192", {.limit = 2 * image_mib + 200, .unit = "MiB"}, sliding_blur_memory);
  add_budget("compile_tensor_core/gemm_bias_gelu", {.limit = 3, .unit = "s", .rounds = 5}, compile_for_tensor_cores);
}

}  // namespace weft::bench
