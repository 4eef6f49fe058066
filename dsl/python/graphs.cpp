// Graphs as the back end of torch.compile builds them.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <weft/graph.h>

#include "dsl/python/arrays.h"

namespace weft::python {
namespace {

using Names = std::vector<std::string>;

/// A copy on the CPU, since a graph's tensors must not change.
Tensor copy_of(const std::string& name, nb::handle array) {
  Arrays arrays;
  arrays.add(name, array);
  if (arrays.device() == Device::cuda) synchronize(arrays.stream());
  const Tensor& given = arrays.tensors().at(name);
  Tensor copy(given.type(), given.shape());
  copy.copy_from(given);
  return copy;
}

Attribute attribute_of(const std::string& name, nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::int_>(value)) return nb::cast<std::int64_t>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<Dim>(value)) return Dims{nb::cast<Dim>(value)};
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) return nb::cast<Dims>(value);
  return copy_of(name, value);
}

Graph make_graph(const std::vector<std::tuple<std::string, std::string, Dims>>& inputs, const nb::dict& params,
                 const std::vector<std::tuple<std::string, Names, std::string, nb::dict>>& nodes, Names outputs) {
  GraphParts parts{.outputs = std::move(outputs)};
  for (const auto& [name, type, shape] : inputs) parts.inputs.push_back({name, type_named(type), shape});
  for (const auto& [key, array] : params) {
    const auto name = nb::cast<std::string>(key);
    parts.params.emplace(name, copy_of(name, array));
  }
  for (const auto& [op, operands, result, attrs] : nodes) {
    Node& node = parts.nodes.emplace_back(Node{op, operands, {result}});
    for (const auto& [key, value] : attrs) {
      const auto name = nb::cast<std::string>(key);
      node.attrs.emplace(name, attribute_of(name, value));
    }
  }
  return Graph(std::move(parts));
}

void bind_dims(nb::module_& module) {
  nb::class_<Dim>(module, "Dim")
      .def(nb::init_implicit<std::int64_t>())
      .def(nb::init<std::string>())
      .def_prop_ro("constant", &Dim::constant)
      .def("evaluate", &Dim::evaluate)
      .def_prop_ro("symbols", &Dim::symbols)
      .def(
          "__add__", [](const Dim& a, const Dim& b) { return a + b; }, nb::is_operator())
      .def(
          "__radd__", [](const Dim& a, const Dim& b) { return b + a; }, nb::is_operator())
      .def(
          "__sub__", [](const Dim& a, const Dim& b) { return a - b; }, nb::is_operator())
      .def(
          "__rsub__", [](const Dim& a, const Dim& b) { return b - a; }, nb::is_operator())
      .def(
          "__mul__", [](const Dim& a, const Dim& b) { return a * b; }, nb::is_operator())
      .def(
          "__rmul__", [](const Dim& a, const Dim& b) { return b * a; }, nb::is_operator())
      .def(
          "__floordiv__", [](const Dim& a, const Dim& b) { return floor_div(a, b); }, nb::is_operator())
      .def(
          "__rfloordiv__", [](const Dim& a, const Dim& b) { return floor_div(b, a); }, nb::is_operator())
      .def(
          "__eq__", [](const Dim& a, const Dim& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Dim& dim) { return std::hash<std::string>()(to_string(dim)); })
      .def("__repr__", [](const Dim& dim) { return to_string(dim); });
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_dims(module);
  nb::class_<Graph>(module, "Graph")
      .def_static("make", make_graph)
      .def_static("read", [](const std::filesystem::path& path) { return result_of([&] { return read_graph(path); }); })
      .def("write",
           [](const Graph& self, const std::filesystem::path& path) { run_long([&] { write_graph(path, self); }); })
      .def("type_of",
           [](const Graph& self, const std::string& value) {
             const TensorType& type = self.type_of(value);
             return std::pair(to_string(type.type), type.shape);
           })
      .def("__str__", [](const Graph& self) { return to_string(self); });
}

}  // namespace weft::python
