#include <HalideRuntime.h>
#include <weft/profile.h>

#include <array>
#include <chrono>

#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr int microseconds_between_samples = 200;

/// Sets the sampling interval, and on destruction clears the statistics, which Halide would otherwise print at exit.
struct ProfilerSession {
  ProfilerSession() { halide_profiler_get_state()->sleep_time = microseconds_between_samples; }
  ProfilerSession(const ProfilerSession&) = delete;
  ProfilerSession& operator=(const ProfilerSession&) = delete;
  ~ProfilerSession() { halide_profiler_reset(); }
};

Profile::Entry entry_of(const halide_profiler_func_stats& stats, int index, int runs) {
  // The profiler's own entries come first. Its entries for buffer copies are told from Funcs by a space in the name.
  constexpr std::array own_names = {"overhead", "waiting for tasks", "allocating", "freeing"};
  const bool is_own = index < std::ssize(own_names);
  const std::string name = is_own ? own_names[index] : stats.name;
  const double samples = static_cast<double>(stats.active_threads_denominator);
  return {.name = name,
          .is_func = !is_own && name.find(' ') == std::string::npos,
          .seconds = static_cast<double>(stats.time),
          .threads = samples > 0 ? static_cast<double>(stats.active_threads_numerator) / samples : 0,
          .heap_bytes = stats.memory_peak,
          .stack_bytes = stats.stack_peak,
          .allocations = static_cast<double>(stats.num_allocs) / runs};
}

/// If the fast variant falls back to the guarded one, both have statistics. The latest are those of the real work.
const halide_profiler_pipeline_stats* latest_pipeline() { return halide_profiler_get_state()->pipelines; }

}  // namespace

Profile profile_kernel(const Kernel& kernel, const Tensors& arguments, double seconds) {
  using Clock = std::chrono::steady_clock;
  const ProfilerSession session;
  kernel.launch(arguments);  // A warm-up, which pays for page faults and perhaps for compiling a variant.
  halide_profiler_reset();
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  // Halide counts a pipeline's allocations in an int.
  constexpr int most_allocations = 1 << 28;
  do {
    kernel.launch(arguments);
    if (!latest_pipeline()) fail_internal("{} was not compiled for profiling", manifest_of(kernel).pipeline);
  } while (Clock::now() < end && latest_pipeline()->num_allocs < most_allocations);

  const halide_profiler_pipeline_stats& stats = *latest_pipeline();
  const int runs = std::max(stats.runs, 1);
  Profile profile{
      .seconds = static_cast<double>(stats.time) / 1e9 / runs, .heap_bytes = stats.memory_peak, .runs = runs};
  double sampled = 0;
  for (int i = 0; i < stats.num_funcs; ++i) {
    sampled += profile.entries.emplace_back(entry_of(stats.funcs[i], i, runs)).seconds;
  }
  // A short launch may fall between two samples, so the samples only apportion the measured total.
  for (Profile::Entry& entry : profile.entries) entry.seconds *= sampled > 0 ? profile.seconds / sampled : 0;
  return profile;
}

}  // namespace weft
