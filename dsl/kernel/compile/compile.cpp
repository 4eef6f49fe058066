#include <weft/compile.h>
#include <weft/run_program.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/kernel/compile/cached.h"
#include "dsl/kernel/compile/cxx_build.h"
#include "dsl/kernel/compile/generator_file.h"
#include "dsl/kernel/compile/object.h"
#include "dsl/kernel/compile/run_time_errors.h"
#include "dsl/kernel/compile/version.h"
#include "dsl/kernel/tensor_core/emit/nvrtc.h"
#include "dsl/kernel/tensor_core/settings.h"
#include "runtime/cache/cache.h"
#include "runtime/host/processor.h"
#include "runtime/io/file.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

struct Job {
  Algorithm algorithm;
  Schedule schedule;
  Target target;
  Tails tails = Tails::fast;
  /// A graph's kernel has no variant for long sums, since a Program compiles nothing when it runs.
  bool takes_long_sums = algorithm.state().generator.empty();
};

/// The fingerprint leaves out which sums are taken in blocks, since it also names the schedules of planned kernels.
std::string tags_of(const Algorithm& algorithm) {
  std::string text;
  for (const ir::Function& func : algorithm.state().graph.funcs) {
    for (const std::string& tag : func.get_trace_tags()) text += fmt::format(" {}: {};", func.name(), tag);
  }
  return text;
}

std::string cache_key(const Job& job) {
  const bool uses_nvrtc =
      job.target.api() == Target::Api::cuda && std::ranges::any_of(job.schedule.directives, tensor_core::starts_kernel);
  return fmt::format("kernel\n{} {}\n{} {}{}\n{} {} {} {}\n{}", compiler_version,
                     uses_nvrtc ? tensor_core::nvrtc_version() : "", job.algorithm.name(),
                     job.algorithm.state().fingerprint, tags_of(job.algorithm), job.target.halide(), job.target.arch(),
                     job.tails == Tails::fast ? "fast" : "guarded", job.takes_long_sums ? "long" : "short",
                     to_string(job.schedule));
}

void build(const Job& job, const fs::path& folder) {
  const ObjectOptions options{.entry = "kernel", .tails = job.tails, .takes_long_sums = job.takes_long_sums};
  write_file(folder / "manifest.json",
             to_json(compile_object(job.algorithm, job.schedule, job.target, options, folder / "kernel.o")));
  const Algorithm::State& state = job.algorithm.state();
  std::vector<std::string> command = {"ld", "-Bsymbolic"};
  if (!state.extern_archive.empty()) command = {cxx_compiler(), "-Wl,-Bsymbolic,--gc-sections,--exclude-libs,ALL"};
  command.insert(command.end(), {"-shared", "-z", "noexecstack", "-o", folder / "kernel.so", folder / "kernel.o"});
  if (!state.extern_archive.empty()) command.push_back(state.extern_archive);
  command.insert(command.end(), state.libraries.begin(), state.libraries.end());
  const ProgramResult link = run_program(command);
  if (!link.succeeded) fail(Error::cannot_write, "cannot link the kernel: {}", link.output);
  fs::remove(folder / "kernel.o");
}

Kernel compile(const Job& job) {
  const CacheEntry entry =
      cached_folder(cache_key(job), [&](const fs::path& folder) { build(job, fs::absolute(folder)); });
  KernelHooks hooks{.reads_outputs = has_undefined_output(job.algorithm)};
  hooks.guarded = [job] {
    return compile(Job{job.algorithm, job.schedule, job.target, Tails::guarded, job.takes_long_sums});
  };
  if (!job.takes_long_sums) {
    hooks.long_sums = [job] { return compile(Job{job.algorithm, job.schedule, job.target, job.tails, true}); };
  }
  hooks.diagnose = [schedule = job.schedule](int code, const std::string& message) {
    blame_schedule(schedule, code, message);
  };
  try {
    return load_kernel(entry.path(), hooks);
  } catch (const Error& error) {
    if (!job.algorithm.state().extern_archive.empty()) explain_undefined_symbol(job.algorithm.name(), error);
    throw;
  }
}

/// Code for another processor would load, and then stop on an illegal instruction.
void check_runs_here(const Target& target) {
  const Halide::Target wanted = halide_target(target);
  const Halide::Target host = Halide::get_host_target();
  const std::string missing = missing_feature(target.halide());
  if (wanted.arch == host.arch && wanted.os == host.os && wanted.bits == host.bits && missing.empty()) return;
  fail("this machine is {}, and cannot run code for {}{}", Target("cpu").halide(), wanted.to_string(),
       missing.empty() ? "" : ": it lacks " + missing);
}

}  // namespace

bool is_cached(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  return find_cached(cache_key({algorithm, schedule, target})).has_value();
}

void cache_guarded_variant(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  check_runs_here(target);
  compile(Job{algorithm, schedule, target, Tails::guarded});
}

Kernel compile(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  check_runs_here(target);
  return compile(Job{algorithm, schedule, target});
}

Kernel compile(const Algorithm& algorithm, const ScheduleFile& file, const Target& target) {
  return compile(algorithm, file.evaluate(schedule_context(algorithm, target)), target);
}

}  // namespace weft
