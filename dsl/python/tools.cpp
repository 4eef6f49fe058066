// The tools on a workload. Each gives its result in the forms that the command has.

#include <fmt/format.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <weft/check.h>
#include <weft/compare.h>
#include <weft/explain.h>

#include "dsl/python/arrays.h"

namespace weft::python {
namespace {

void set_inputs(WorkloadOptions& options, const nb::dict& inputs) {
  Arrays arrays;
  for (const auto& [name, object] : inputs) arrays.add(nb::cast<std::string>(name), object);
  if (arrays.device() == Device::cuda) synchronize(arrays.stream());
  options.inputs = arrays.tensors();
}

void bind_options(nb::module_& module) {
  using Options = WorkloadOptions;
  nb::class_<Options>(module, "WorkloadOptions")
      .def("__init__", [](Options* self) { new (self) Options{.on_note = log_note}; })
      .def_rw("defines", &Options::defines)
      .def_rw("includes", &Options::includes)
      .def_rw("input_files", &Options::input_files)
      .def_rw("interleaved", &Options::interleaved, nb::for_setter(nb::arg().none()))
      .def_rw("fast_math", &Options::fast_math)
      .def_rw("seed", &Options::seed)
      .def("set_inputs", set_inputs)
      .def("set_target",
           [](Options& self, const std::string& name, const std::string& arch) { self.target = Target(name, arch); })
      .def("set_type", [](Options& self, const std::string& name) { self.type = type_named(name); })
      .def("set_size",
           [](Options& self, const std::string& name, const std::string& size) {
             (name.empty() ? self.size : self.input_sizes[name]) = parse_size(size);
           })
      .def("add_output_size", [](Options& self, const std::string& name, const std::string& size) {
        self.output_sizes.push_back({name, parse_size(size)});
      });
}

}  // namespace

void bind_tools(nb::module_& module) {
  bind_options(module);
  nb::class_<NamedSchedule>(module, "Schedule")
      .def(
          "__init__",
          [](NamedSchedule* self, const std::string& text, const std::string& name) {
            new (self) NamedSchedule{name, ScheduleFile::parse(text, name)};
          },
          nb::arg("text"), nb::arg("name") = "<schedule>")
      .def_ro("name", &NamedSchedule::name);

  nb::class_<Workload>(module, "Workload")
      .def("__init__",
           [](Workload* self, const std::string& pipeline, const WorkloadOptions& options) {
             run_long([&] { new (self) Workload(pipeline, options); });
           })
      .def("compare",
           [](const Workload& self, const std::vector<ScheduleChoice>& schedules, const Sweep& sweep) {
             const Comparison result =
                 result_of([&] { return compare(self, schedules, {.explain = true, .sweep = sweep}); });
             return nb::make_tuple(forms_of(result, describe_faults(result)), result.fastest().name(), result.agrees());
           })
      .def(
          "explain",
          [](const Workload& self, const ScheduleChoice& schedule, const std::string& show) {
            return forms_of(result_of([&] { return explain(self, schedule, {.show = show, .peers = true}); }), "");
          },
          nb::arg().none(), nb::arg())
      .def(
          "check",
          [](const Workload& self, const ScheduleChoice& schedule, bool static_only, int seconds) {
            const CheckResult result = result_of([&] { return check(self, schedule, {static_only, seconds}); });
            return nb::make_tuple(forms_of(result, describe_faults(result)), result.passed());
          },
          nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace weft::python
