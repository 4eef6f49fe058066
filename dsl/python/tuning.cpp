// The searches, and the jobs that the package gives to an executor.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <weft/graph_workload.h>
#include <weft/tune_graph.h>

#include <atomic>

#include "dsl/python/module.h"

namespace weft::python {
namespace {

using IsInterrupted = std::function<bool()>;

/// A search ends by itself on Ctrl-C, so that its log does not take an interrupted candidate for a failure.
template <class Search>
auto result_of_search(const Search& search) {
  std::atomic<bool> is_interrupted = false;
  std::optional<decltype(search(IsInterrupted()))> result;
  run_long([&] { result.emplace(search([&] { return is_interrupted.load(); })); }, [&] { is_interrupted = true; });
  return std::move(*result);
}

/// `share` is None, or takes the jobs and a function that says when to stop, and yields each place with its result.
JobRunner runner_of(nb::handle share, const IsInterrupted& is_interrupted) {
  if (share.is_none()) return nullptr;
  return [=](const std::vector<std::string>& jobs, const auto& take) {
    const nb::gil_scoped_acquire gil;
    nb::list messages;
    for (const std::string& job : jobs) messages.append(nb::bytes(job.data(), job.size()));
    for (const nb::handle item : share(messages, nb::cpp_function([=] { return is_interrupted(); }))) {
      const auto result = nb::cast<nb::bytes>(item[1]);
      take(nb::cast<std::size_t>(item[0]), std::string_view(result.c_str(), result.size()));
    }
  };
}

nb::tuple tune_pipeline(const Workload& workload, const ScheduleChoice& schedule, const ScheduleChoice& pins,
                        const std::vector<std::string>& sizes, double budget, bool fast_math, bool shipped,
                        const std::string& log, nb::handle share) {
  TuneOptions options{
      .budget = budget, .fast_math = fast_math, .schedule = schedule, .no_shipped = !shipped, .log = log, .pins = pins};
  for (const std::string& size : sizes) options.sizes.push_back(parse_size(size));
  const TuneResult result = result_of_search([&](const IsInterrupted& is_interrupted) {
    options.is_interrupted = is_interrupted;
    options.runner = runner_of(share, is_interrupted);
    return tune_schedule(workload, options);
  });
  nb::dict files;
  for (const auto& [hardware, file] : result.files_by_hardware) files[text_to_python(hardware)] = text_to_python(file);
  return nb::make_tuple(forms_of(result), text_to_python(result.file), files);
}

nb::tuple tune_kernels(const Graph& graph, const std::optional<std::string>& type, const DimValues& dims,
                       const std::string& target, const std::string& arch, bool fast_math, bool relaxed_math,
                       const DimValues& estimates, const std::filesystem::path& schedules, double budget,
                       nb::handle share) {
  return forms_of(result_of_search([&](const IsInterrupted& is_interrupted) {
    const GraphOptions options{.target = Target(target, arch),
                               .fast_math = fast_math,
                               .schedules = schedules,
                               .log = log_note,
                               .relaxed_math = relaxed_math,
                               .estimates = estimates};
    const GraphWorkload workload(graph, {.type = type ? std::optional(type_named(*type)) : std::nullopt, .dims = dims});
    DimValues values = dims;
    values.insert(estimates.begin(), estimates.end());
    return tune_graph(workload.graph(), {options, budget, values, runner_of(share, is_interrupted), is_interrupted});
  }));
}

nb::bytes run_job(const nb::bytes& job) {
  const std::string_view bytes(job.c_str(), job.size());
  const std::string result =
      result_of_search([&](const IsInterrupted& is_interrupted) { return run_tuning_job(bytes, is_interrupted); });
  return nb::bytes(result.data(), result.size());
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("tune_pipeline", tune_pipeline, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("tune_graph", tune_kernels, nb::arg("graph"), nb::kw_only(), nb::arg("type").none() = nb::none(),
             nb::arg("dims") = DimValues(), nb::arg("target"), nb::arg("arch") = "", nb::arg("fast_math"),
             nb::arg("relaxed_math") = false, nb::arg("estimates") = DimValues(), nb::arg("schedules"),
             nb::arg("budget"), nb::arg("share").none());
  module.def("run_tuning_job", run_job);
}

}  // namespace weft::python
