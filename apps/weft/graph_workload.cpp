#include "apps/weft/graph_workload.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <ranges>
#include <set>
#include <sstream>
#include <utility>

#include "apps/weft/workload.h"
#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ir/inputs.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/specialize.h"
#include "dsl/graph/passes/passes.h"
#include "runtime/kernel/binding.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft::cli {
namespace {

/// Whether a value is used only as indices or as a position, as it is or through views.
bool is_only_indices(const Graph& graph, const std::string& value) {
  for (std::vector<const std::string*> open = {&value}; !open.empty();) {
    const std::string& view = *open.back();
    open.pop_back();
    if (graph::is_output(graph, view)) return false;
    for (const Node* user : graph::users_of(graph, view)) {
      const std::string* indices = graph::indices_of(*user);
      if (indices != nullptr && *indices == view && std::ranges::count(user->inputs, view) == 1) continue;
      if (graph::kind_of(*user) != graph::OpKind::view) return false;
      for (const std::string& output : user->outputs) open.push_back(&output);
    }
  }
  return true;
}

GraphWorkload from_files(const Graph& graph, const Options& options) {
  if (!options.defines.empty()) {
    throw Error(Error::bad_argument,
                fmt::format("-D {} sizes random inputs, so it cannot go with -i", options.defines[0]),
                "symbols follow the files' shapes");
  }
  std::vector<std::string> names;
  for (const GraphInput& input : graph.parts().inputs) names.push_back(input.name);
  if (names.empty()) fail("-i is given, but {} has no inputs", options.graph);
  const std::optional<DType> type = requested_type(options);
  Tensors inputs;
  Pictures pictures;
  std::string labels, notes;
  for (const auto& [name, path] : assign_files(options.inputs, names, "input")) {
    const Tensor stored = pictures.read(name, path);
    const std::optional<DType> declared = std::ranges::find(graph.parts().inputs, name, &GraphInput::name)->type;
    const Tensor& tensor = inputs[name] = as_declared(stored, declared.value_or(stored.type()), path);
    if (tensor.type() != stored.type() && !is_only_indices(graph, name)) {
      notes += fmt::format("note: the input {} ({}) is i64, but the graph declares it i32, in which arithmetic wraps\n",
                           graph::shown(name), path);
    }
    if (type && is_float(tensor.type()) && tensor.type() != *type) {
      throw Error(Error::bad_argument,
                  fmt::format("{} is {}, but --type says {}", path, describe(tensor), options.type),
                  "element types follow the files, so leave --type out");
    }
    labels += fmt::format("\n  {} ({}) is {}", name, path, describe(tensor));
  }
  try {
    const Graph typed = graph.typed_for(inputs);
    const DimValues dims = graph::check_inputs(typed, inputs);
    fmt::print(stderr, "{}", notes);
    return {typed, inputs, dims, pictures};
  } catch (const Error& error) {
    throw error.with_cause(error.cause() + labels);
  }
}

/// Gives each input that has no type the one that its use demands, or else that of --type.
Graph typed_by_flags(const Graph& graph, const Options& options) {
  std::map<std::string, DType> demanded;
  for (const Node& node : graph.parts().nodes) {
    if (const std::string* indices = graph::indices_of(node))
      demanded[graph::viewed_value(graph, *indices)] = DType::i32;
    if (graph::has_typing(node, graph::Typing::select)) demanded[node.inputs[0]] = DType::boolean;
  }
  const std::optional<DType> type = requested_type(options);
  GraphParts parts = graph.parts();
  for (GraphInput& input : parts.inputs) {
    if (!input.shape) {
      throw Error(Error::bad_argument, fmt::format("{} gives no shape for the input {}", options.graph, input.name),
                  "give the inputs with -i, or add it to the file's \"shapes\"");
    }
    if (!input.type) input.type = demanded.contains(input.name) ? demanded.at(input.name) : type.value_or(DType::f32);
  }
  if (type && std::ranges::count(parts.inputs, type, &GraphInput::type) == 0) {
    fail("--type says {}, but {} leaves no input's type open", options.type, options.graph);
  }
  return graph.is_typed() ? graph : Graph(std::move(parts));
}

std::vector<std::string> symbols_of(const Graph& graph) {
  std::set<std::string> symbols;
  for (const GraphInput& input : graph.parts().inputs) {
    for (const Dim& extent : *input.shape) {
      for (const auto& [factors, coefficient] : extent.terms()) symbols.insert(factors.begin(), factors.end());
    }
  }
  return {symbols.begin(), symbols.end()};
}

DimValues defined_symbols(const Graph& graph, const Options& options) {
  const std::vector<std::string> symbols = symbols_of(graph);
  DimValues dims;
  for (const auto& [name, text] : parse_defines(options.defines)) {
    if (std::ranges::count(symbols, name) == 0) {
      throw Error(Error::bad_argument, fmt::format("-D {}={}: the graph has no symbol {}", name, text, name),
                  symbols.empty() ? "" : suggest(name, symbols, "symbols"));
    }
    std::int32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < 1) {
      fail("-D {}={}: a dimension must be a whole number from 1 to {}", name, text, max_coordinate);
    }
    dims[name] = value;
  }
  return dims;
}

/// Tensors with the inputs' types and shapes, and no memory.
Tensors shapes_of_inputs(const Graph& graph, const DimValues& dims) {
  Tensors shapes;
  for (const GraphInput& input : graph.parts().inputs) {
    shapes[input.name] = shape_only(*input.type, evaluate(*input.shape, dims));
  }
  return shapes;
}

/// Brings the inputs that are indices or positions into range. Integers from which some are computed become zeros.
void fit_indices(const Graph& graph, const DimValues& dims, const Tensors& inputs) {
  std::set<std::string> sources;
  for (const Node& node : std::views::reverse(graph.parts().nodes)) {
    if (std::ranges::any_of(node.outputs, [&](const std::string& output) { return sources.contains(output); })) {
      sources.insert(node.inputs.begin(), node.inputs.end());
    }
    const std::optional<graph::IndexUse> use = graph::index_use_of(graph, node);
    if (!use) continue;
    const std::string& source = graph::viewed_value(graph, use->indices);
    if (!inputs.contains(source)) {
      sources.insert(source);
      continue;
    }
    const std::int64_t rows = std::max<std::int64_t>(1, use->rows.evaluate(dims));
    const std::int64_t places = std::max<std::int64_t>(1, use->data.shape[use->axis].evaluate(dims) - rows + 1);
    std::vector<graph::Whole> indices = graph::load_wholes(inputs.at(source));
    for (graph::Whole& index : indices) index = (index < 0 ? -1 - index : index) % places;
    graph::store_elements(indices, inputs.at(source));
  }
  for (const auto& [name, tensor] : inputs) {
    if (sources.contains(name) && is_integer(tensor.type())) std::memset(tensor.data(), 0, tensor.bytes());
  }
}

Tensors random_inputs(const Graph& graph, const DimValues& dims) {
  Tensors inputs = shapes_of_inputs(graph, dims);
  std::uint64_t seed = 0;
  for (auto& [name, tensor] : inputs) tensor = Tensor::random(tensor.type(), tensor.shape(), ++seed);
  fit_indices(graph, dims, inputs);
  return inputs;
}

}  // namespace

Tensor as_declared(const Tensor& stored, DType declared, const std::string& path) {
  try {
    return stored.type() == DType::i64 && declared == DType::i32 ? graph::exactly_as(stored, declared) : stored;
  } catch (const Error&) {
    graph::rethrow_at(path);
  }
}

GraphWorkload load_graph_shapes(const Options& options) {
  const Graph written = read_graph(options.graph);
  if (!options.inputs.empty()) return from_files(written, options);
  const Graph typed = typed_by_flags(written, options);
  const DimValues dims = defined_symbols(typed, options);
  if (dims.size() == symbols_of(typed).size()) graph::check_inputs(typed, shapes_of_inputs(typed, dims));
  return {typed, {}, dims};
}

GraphWorkload load_graph_workload(const Options& options) {
  GraphWorkload workload = load_graph_shapes(options);
  if (!options.inputs.empty()) return workload;
  for (const std::string& symbol : symbols_of(workload.graph)) {
    if (workload.dims.contains(symbol)) continue;
    throw Error(Error::bad_argument, fmt::format("the symbol {} has no value", symbol),
                fmt::format("give the inputs with -i, or its value with -D {}=VALUE", symbol));
  }
  graph::check_sizes(graph::specialize(workload.graph, workload.dims));
  workload.inputs = random_inputs(workload.graph, workload.dims);
  return workload;
}

std::vector<std::string> chosen_passes(const Options& options) {
  if (!options.passes) return default_passes();
  std::vector<std::string> names;
  if (*options.passes == "none" || options.passes->empty()) return names;
  std::istringstream list(*options.passes + ",");
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    if (std::ranges::count(default_passes(), name) == 0) {
      throw Error(Error::bad_argument, fmt::format("there is no pass '{}'", name),
                  suggest(name, default_passes(), "passes"));
    }
    names.push_back(name);
  }
  return names;
}

GraphOptions graph_options(const Options& options) {
  return {.target = Target(options.target, options.arch),
          .enable_fusion = !options.no_fusion,
          .fast_math = options.fast_math,
          .passes = chosen_passes(options),
          .always_fold_norm_weight = options.always_fold_norm_weight,
          .schedules = options.schedule_folder};
}

}  // namespace weft::cli
