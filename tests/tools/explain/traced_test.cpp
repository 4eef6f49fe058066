// The counts against what compiled kernels do.

#include <HalideRuntime.h>
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>
#include <weft/profile.h>

#include <cstdlib>
#include <mutex>
#include <random>
#include <regex>

#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/random_schedule.h"
#include "tests/tools/explain/explained.h"

namespace weft::test {
namespace {

using Counts = std::map<std::string, double>;

std::mutex trace_mutex;
Counts traced;

int count_store(void* /*user_context*/, const halide_trace_event_t* event) {
  const std::lock_guard lock(trace_mutex);
  if (event->event == halide_trace_store && event->value_index == 0) traced[event->func] += event->type.lanes;
  return 0;
}

Counts traced_stores(const Kernel& kernel, const Tensors& inputs) {
  halide_set_custom_trace(count_store);
  traced.clear();
  kernel.run(inputs);
  return traced;
}

Counts counted_stores(const Explanation& explanation) {
  Counts counts;
  for (const FuncCounts& func : explanation.funcs) {
    if (!func.is_inlined && func.points_computed > 0) counts[func.name] = func.points_computed;
  }
  return counts;
}

std::string text_of(const Counts& counts) {
  std::string text;
  for (const auto& [func, count] : counts) text += fmt::format("{}: {}, ", func, count);
  return text;
}

/// Nothing if the work is refused as bad input.
template <class Work>
auto unless_refused(const Work& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input) throw;
    return std::nullopt;
  }
}

/// Returns the number of sizes at which the kernel ran. The sizes fall, so that the guarded variant comes last.
int check_against_trace(const Case& subject, const std::vector<Size>& sizes) {
  const std::optional<Kernel> kernel = unless_refused([&] { return subject.compile_with("trace_stores"); });
  int checked = 0;
  for (const Size& size : kernel ? sizes : std::vector<Size>()) {
    CAPTURE(format_size(size));
    const bool was_guarded = has_run_guarded(*kernel);
    const auto stores = unless_refused([&] { return traced_stores(*kernel, random_inputs(subject.algorithm, size)); });
    if (!stores) continue;
    const Explanation explanation = subject.explain(size);
    if (explanation.approximate) {
      CHECK(subject.text.c_str() == doctest::Contains("AndBlend"));
      for (const auto& [func, count] : *stores) CHECK(explanation.func(func).points_computed >= count);
    } else {
      CHECK(text_of(counted_stores(explanation)) == text_of(*stores));
    }
    if (!was_guarded) CHECK(explanation.guarded == has_run_guarded(*kernel));
    ++checked;
  }
  return checked;
}

/// Calls `check` for each seed's schedule. It returns at how many sizes it could compare the counts.
void for_random_schedules(std::uint64_t first, std::uint64_t count,
                          const std::function<int(const Case&, std::uint64_t)>& check) {
  if (const char* seed = std::getenv("WEFT_FUZZ_SEED")) first = std::stoull(seed);
  if (const char* given = std::getenv("WEFT_FUZZ_COUNT")) count = std::stoull(given);
  const std::vector<Algorithm> algorithms = {
      Algorithm("blur"),     Algorithm("diamond"),   Algorithm("gemm"),
      Algorithm("resample"), Algorithm("histogram"), Algorithm("box_chain", {.params = {{"stages", "3"}}}),
      Algorithm("scans"),    Algorithm("peaks"),     Algorithm("shrink")};
  // An old instruction set compiles faster.
  const Target target = Target().halide().starts_with("x86-64-linux") ? Target("x86-64-linux-sse41") : Target();
  std::uint64_t checked = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Algorithm& algorithm = algorithms[seed % algorithms.size()];
    Case subject(algorithm, random_schedule(algorithm, target, seed), target);
    // Halide traces a predicated vector store whole, once for each lane.
    if (subject.text.find("PredicateStores") != std::string::npos) {
      subject.text = std::regex_replace(subject.text, std::regex("vectorize"), "unroll");
    }
    INFO("seed ", seed, ", ", algorithm.name(), "\n", subject.text);
    CHECK_NOTHROW(checked += check(subject, seed));
  }
  fmt::print("{} schedules, compared at {} sizes in all\n", count, checked);
  if (count >= 20) CHECK_MESSAGE(checked > count / 4, "many schedules should be legal");
}

Size random_size(const Algorithm& algorithm, std::int64_t least, std::mt19937_64& random) {
  Size size(is_matrix_product(algorithm) ? 3 : 2);
  for (std::int64_t& extent : size) extent = least + static_cast<std::int64_t>(random() % 16);
  if (algorithm.name() == "blur") size.push_back(1 + static_cast<std::int64_t>(random() % 3));
  return size;
}

int check_at_small_sizes(const Case& subject, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Size> sizes;
  for (const int least : {33, 17, seed % 4 == 0 ? 1 : 17})
    sizes.push_back(random_size(subject.algorithm, least, random));
  return check_against_trace(subject, sizes);
}

TEST_CASE("the counts equal the traced stores of random schedules") {
  for_random_schedules(1, 27, check_at_small_sizes);
}

TEST_CASE("the counts equal the traced stores of many more" * doctest::test_suite("full")) {
  for_random_schedules(28, 300, check_at_small_sizes);
}

TEST_CASE("at a huge size, random schedules cover their outputs" * doctest::test_suite("full")) {
  for_random_schedules(1, 300, [](const Case& subject, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto explanation =
        unless_refused([&] { return subject.explain(random_size(subject.algorithm, 1'000'000, random)); });
    if (!explanation) return 0;
    CHECK(explanation->funcs.back().recompute >= (explanation->approximate ? 0.9 : 1));
    return 1;
  });
}

TEST_CASE("the counts equal the traced stores of a guarded variant and of a triangle") {
  const Case tiles("blur",
                   "blur_y.tile(x, y, xi, yi, 16, 8); blur_x.store_root().compute_at(blur_y, x).vectorize(x, 4);");
  CHECK(check_against_trace(tiles, {{37, 21, 2}, {16, 8}, {15, 9}, {1, 1}}) == 4);
  CHECK(check_against_trace(Case("running_sum", "output.update().split(x, x, xi, 4).reorder(xi, r);"), {{41}}) == 1);
}

TEST_CASE("the profiler measures the storage that is counted") {
  const Case chain("box_chain",
                   "stage_0.compute_root().align_storage(x, 64); stage_1.compute_root();"
                   "stage_2.store_at(output, c).compute_at(output, y);");
  const Size size = {300, 200};
  const Kernel kernel = chain.compile_with("profile");
  const Profile profile = profile_kernel(kernel, kernel.prepare(random_inputs(chain.algorithm, size)), 0.05);
  const Explanation explanation = chain.explain(size);
  CHECK(profile.heap_bytes == explanation.peak_bytes);
  double seconds = 0;
  std::vector<std::string> funcs;
  for (const Profile::Entry& entry : profile.entries) {
    seconds += entry.seconds;
    if (!entry.is_func) continue;
    CAPTURE(entry.name);
    funcs.push_back(entry.name);
    CHECK(entry.heap_bytes == explanation.func(entry.name).storage.bytes);
    CHECK(entry.allocations == (entry.name == "output" ? 0 : 1));
  }
  CHECK(funcs.size() == 4);
  CHECK(seconds <= profile.seconds * 1.000001);
}

}  // namespace
}  // namespace weft::test
