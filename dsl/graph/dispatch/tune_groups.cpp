#include "dsl/graph/dispatch/kernel_subjects.h"
#include "runtime/cache/cache.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr const char* winner_name = "winner.sched";

std::string winner_of(const KernelSubject& kernel, const GraphOptions& options, double seconds) {
  const std::string key = fmt::format(
      "tuned\n{} {} {}\n{} {}\n{} {}", kernel.group.fingerprint, kernel.group.name, seconds, options.target.halide(),
      options.target.arch(), tune::find_processor(options.target.api()).name, kernel.subject.task.describe_arguments());
  const CacheEntry entry = cached_folder(key, [&](const std::filesystem::path& folder) {
    tune::run_jobs({{{kernel.subject}, seconds}}, nullptr, nullptr, [&](std::size_t, const tune::Outcome& outcome) {
      if (outcome.error) throw Error(*outcome.error);
      warn_of_bugs(outcome.search, kernel.group.name, options);
      if (!outcome.search.is_checked) fail("no candidate was timed in {} s", seconds);
      write_file(folder / winner_name, outcome.search.file);
    });
  });
  return read_file(entry.path() / winner_name, std::size_t{1} << 30);
}

}  // namespace

void tune_groups(const Graph& rewritten, const DimValues& dims, const GraphOptions& options, double seconds) {
  for (const KernelSubject& kernel : kernel_subjects(plans_of_rewritten(rewritten, options), dims, options)) {
    const fusion::Group& group = kernel.group;
    if (std::filesystem::exists(group.file)) continue;
    try {
      write_file(group.file, winner_of(kernel, options, seconds));
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::no_gpu || error.code() == Error::interrupted) throw;
      write_file(group.file, group.schedule);
      log_message(options, fmt::format("warning: {} keeps its planned schedule, since tuning failed:\n{}", group.name,
                                       error.what()));
    }
  }
}

}  // namespace weft
