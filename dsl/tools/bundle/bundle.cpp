#include <weft/bundle_tools.h>
#include <weft/progress.h>

#include <algorithm>

#include "dsl/graph/codegen/empty_variant.h"
#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/dispatch/schedule_folder.h"
#include "dsl/graph/ir/inputs.h"
#include "dsl/kernel/compile/object.h"
#include "dsl/kernel/tensor_core/emit/nvrtc.h"
#include "dsl/kernel/tensor_core/settings.h"
#include "dsl/tools/bundle/c_source.h"
#include "dsl/tools/bundle/graph_signature.h"
#include "dsl/tools/bundle/link.h"
#include "dsl/tools/bundle/own_files.h"
#include "runtime/cache/cache.h"
#include "runtime/cuda/driver.h"
#include "runtime/io/file_uses.h"
#include "runtime/io/outputs.h"
#include "runtime/program/linked_program.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// A library's code and data must lie within 2 GiB of each other, so the constants get half of that.
constexpr std::size_t max_constant_bytes = std::size_t{1} << 30;

std::vector<std::string> bundle_files(const std::string& name) {
  return {"lib" + name + ".a", "lib" + name + ".so", name + ".h", "manifest.json"};
}

/// Holds targets that the caller made to the rules of `bundle_targets`.
template <class Job>
void check_targets(const std::vector<Job>& jobs) {
  if (jobs.empty()) fail("a bundle needs at least one target");
  std::string list;
  for (const Job& job : jobs) list += "," + job.target.halide();
  bundle_targets(list.substr(1), jobs.front().target.arch());
}

/// Builds a bundle in a staging folder, and moves its files into place once they are all complete.
class BundleWriter {
 public:
  BundleWriter(const std::string& name, const fs::path& folder)
      : path_(folder), folder_(checked(name, folder), bundle_files(name), [name](const fs::path& file) {
          return bundle::is_own_file(file, name);
        }) {
    contents_.manifest.name = name;
  }

  Manifest add_kernel(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
    const std::string entry = fmt::format("weft_kernel_{}", contents_.entries.size());
    const auto compile_variant = [&](const std::string& function, Tails tails) {
      return compile_object(algorithm, schedule, target,
                            {function, tails, /*answers_bounds_queries=*/tails == Tails::guarded},
                            folder_.staging() / (function + ".o"));
    };
    Manifest manifest = compile_variant(entry, Tails::fast);
    compile_variant(entry + "_guarded", Tails::guarded);
    contents_.entries.push_back(entry);
    bundle::add_externs(contents_, algorithm);
    if (target.api() == Target::Api::cuda) {
      const bool uses_nvrtc = std::ranges::any_of(schedule.directives, tensor_core::starts_kernel);
      int& release = contents_.manifest.cuda_release;
      release = std::max({release, cuda::oldest_release, uses_nvrtc ? tensor_core::nvrtc_release()[0] : 0});
    }
    return manifest;
  }

  void add_target(Manifest manifest, const Target& target) {
    manifest.target = target.halide();
    const auto same_in_c = [](const Argument& a, const Argument& b) {
      return a.name == b.name && a.kind == b.kind && a.type == b.type && a.dimensions.size() == b.dimensions.size();
    };
    const Manifest& first = contents_.manifest.targets.empty() ? manifest : contents_.manifest.targets.front();
    if (!std::ranges::equal(first.signature, manifest.signature, same_in_c) || first.device != manifest.device) {
      throw Error(
          Error::bad_argument,
          fmt::format("{} takes other arguments for {} than for {}", manifest.pipeline, manifest.target, first.target),
          "make a bundle for each");
    }
    contents_.takes_user_context = manifest.target.find("user_context") != std::string::npos;
    contents_.manifest.targets.push_back(std::move(manifest));
  }

  void add_program(const LinkedProgram& program) {
    contents_.programs += write_program(program, [&](const Tensor& constant) { return store(constant); }) + '\0';
    contents_.manifest.is_graph = true;
  }

  WrittenBundle finish() {
    const std::string& name = contents_.manifest.name;
    bundle::link(contents_, folder_.staging());
    write_file(folder_.staging() / (name + ".h"), bundle::with_checksum(bundle::c_header(contents_)));
    folder_.commit();
    WrittenBundle written{name, path_, bundle_files(name), {}, contents_.manifest.targets.front().device};
    for (const Manifest& target : contents_.manifest.targets) written.targets.push_back(target.target);
    return written;
  }

 private:
  static fs::path checked(const std::string& name, const fs::path& folder) {
    bundle::check_name(name);
    if (fs::exists(folder / "manifest.json")) {
      const UntrackedReads untracked;
      const std::string other = read_bundle_manifest(folder).name;
      if (other != name)
        throw Error(Error::cannot_write, fmt::format("{} holds the bundle {}", folder.string(), other),
                    "give each bundle a folder of its own");
    }
    return folder;
  }

  /// Appends a constant and returns its offset. Identical constants are stored once, even across targets.
  std::size_t store(const Tensor& constant) {
    constexpr std::size_t alignment = 128;
    const Tensor dense = constant.dense();
    const std::string_view bytes(dense.data<const char>(), dense.bytes());
    std::string& all = contents_.constants;
    const auto [found, is_new] = offsets_.try_emplace(content_hash(bytes), all.size());
    if (!is_new) return found->second;
    if (all.size() + bytes.size() > max_constant_bytes) {
      throw Error(Error::bad_graph, "a bundle holds at most 1 GiB of constants",
                  "make the large parameters inputs of the graph");
    }
    all += bytes;
    all.resize((all.size() + alignment - 1) / alignment * alignment);
    return found->second;
  }

  fs::path path_;
  OutputFolder folder_;
  bundle::Contents contents_;
  std::map<std::string, std::size_t> offsets_;  ///< Keyed by the hash of a constant's bytes.
};

LinkedProgram compile_program(BundleWriter& writer, const Graph& graph, const GraphOptions& options) {
  fusion::Plan plan = plan_rewritten(rewrite_graph(graph, options), options);
  LinkedProgram program{.plan = std::move(plan.program)};
  std::map<std::string, int> numbers;
  for (const GroupSchedule& group : settle_schedules(plan.groups, options)) {
    numbers[group.name] = static_cast<int>(program.kernels.size());
    program.kernels.push_back(writer.add_kernel(group.algorithm, group.schedule, options.target));
    check_device(group, program.kernels.back().device, program.plan.device);
  }
  for (const fusion::Group& group : plan.groups) {
    if (!group.algorithm)
      fail(Error::bad_graph, "{} is an op of the program's own, which a bundle cannot hold", group.nodes.front().op);
    const bool needs_variant = !program.plan.steps[program.kernel_of_step.size()].may_be_zero.empty();
    const std::string variant = group.kernel() + " empty";
    if (needs_variant && numbers.emplace(variant, program.kernels.size()).second) {
      const auto [algorithm, schedule] = fusion::empty_variant_maker(group, options.target)();
      program.kernels.push_back(writer.add_kernel(algorithm, schedule, options.target));
    }
    program.kernel_of_step.push_back(numbers.at(group.kernel()));
    program.empty_variant_of_step.push_back(needs_variant ? numbers.at(variant) : -1);
  }
  for (const auto& [size, reason] : graph::size_conditions(graph)) program.conditions.push_back({size, reason});
  return program;
}

}  // namespace

std::string bundle_name(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !is_c_identifier({'_', c}); }, '_');
  return text;
}

BundleJob bundle_job(const Workload& workload, const ScheduleChoice& schedule) {
  if (const Tensors scalars = workload.scalars(); !scalars.empty()) {
    throw Error(Error::bad_argument,
                fmt::format("{} is a scalar input, which each call of the bundle gives", scalars.begin()->first),
                fmt::format("leave -D {} out", scalars.begin()->first));
  }
  const Workload stated = workload.with_stated_layout();
  return {stated.algorithm(), stated.evaluate(stated.schedule(schedule)), stated.target()};
}

WrittenBundle write_bundle(const std::vector<BundleJob>& jobs, const std::string& name, const fs::path& folder) {
  check_targets(jobs);
  const ProgressStep step("building the bundle " + name);
  BundleWriter writer(name, folder);
  for (const auto& [algorithm, schedule, target] : jobs)
    writer.add_target(writer.add_kernel(algorithm, schedule, target), target);
  return writer.finish();
}

WrittenBundle write_bundle(const Graph& given, const std::vector<GraphOptions>& targets, const std::string& name,
                           const fs::path& folder) {
  check_targets(targets);
  const ProgressStep step("building the bundle " + name);
  BundleWriter writer(name, folder);
  const Graph graph = given.is_typed() ? bundle::with_outputs_apart(given) : given;
  for (const GraphOptions& options : targets) {
    const LinkedProgram program = compile_program(writer, graph, options);
    const Device device = program.plan.device;
    Manifest manifest{
        .pipeline = name, .entry = name, .signature = bundle::signature_of(graph, device), .device = device};
    for (const Manifest& kernel : program.kernels) manifest.epsilon = std::max(manifest.epsilon, kernel.epsilon);
    writer.add_target(manifest, options.target);
    writer.add_program(program);
  }
  return writer.finish();
}

}  // namespace weft
