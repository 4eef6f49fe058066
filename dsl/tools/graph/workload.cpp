#include <weft/graph_workload.h>
#include <weft/progress.h>
#include <weft/suggest.h>

#include <algorithm>
#include <set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ir/inputs.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/specialize.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/graph/inputs.h"
#include "runtime/kernel/binding.h"
#include "runtime/support/fail.h"

namespace weft {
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

/// The types that indices, positions and conditions must have.
std::map<std::string, DType> demanded_types(const Graph& graph) {
  std::map<std::string, DType> types;
  for (const Node& node : graph.parts().nodes) {
    if (const std::string* indices = graph::indices_of(node)) types[graph::viewed_value(graph, *indices)] = DType::i32;
    if (graph::has_typing(node, graph::Typing::select)) types[node.inputs[0]] = DType::boolean;
  }
  return types;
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

}  // namespace

GraphWorkload::GraphWorkload(const std::filesystem::path& file, GraphWorkloadOptions options)
    : GraphWorkload(read_graph(file), std::move(options), file.string()) {}

GraphWorkload::GraphWorkload(Graph graph, GraphWorkloadOptions options, std::string name)
    : name_(std::move(name)), graph_(std::move(graph)), options_(std::move(options)), pictures_(options_.on_note) {
  const ProgressStep step("loading " + name_);
  options_.inputs.empty() && options_.input_files.empty() ? type_random_inputs() : take_given_inputs();
}

void GraphWorkload::take_given_inputs() {
  if (!dims().empty()) {
    const auto& [symbol, value] = *dims().begin();
    throw Error(Error::bad_argument,
                fmt::format("-D {}={} sizes random inputs, so it cannot go with -i", symbol, value),
                "symbols follow the files' shapes");
  }
  const std::vector<GraphInput>& declared = graph_.parts().inputs;
  if (declared.empty()) fail("-i is given, but {} has no inputs", name_);
  Tensors& inputs = options_.inputs;
  const auto check_type = [&](const std::string& source, const Tensor& tensor) {
    if (!options_.type || !is_float(tensor.type()) || tensor.type() == *options_.type) return;
    throw Error(Error::bad_argument,
                fmt::format("{} is {}, but --type says {}", source, describe(tensor), to_string(*options_.type)),
                "element types follow the files, so leave --type out");
  };
  for (const auto& [name, tensor] : inputs) check_type(name, tensor);

  std::vector<std::string> names, notes;
  for (const GraphInput& input : declared) {
    if (!inputs.contains(input.name)) names.push_back(input.name);
  }
  std::string labels;
  for (const auto& [name, path] : assign_files(options_.input_files, names, "input")) {
    const std::optional<DType> type = std::ranges::find(declared, name, &GraphInput::name)->type;
    Tensor stored = pictures_.read(name, path);
    stored = pictures_.as_type(name, stored, type.value_or(options_.type.value_or(stored.type())));
    const Tensor& tensor = inputs[name] = as_declared(stored, type.value_or(stored.type()), path);
    if (tensor.type() != stored.type() && !is_only_indices(graph_, name)) {
      notes.push_back(fmt::format("the input {} ({}) is i64, but the graph declares it i32, in which arithmetic wraps",
                                  graph::shown(name), path));
    }
    check_type(path, tensor);
    labels += fmt::format("\n  {} ({}) is {}", name, path, describe(tensor));
  }
  try {
    graph_ = graph_.typed_for(inputs);
    options_.dims = graph::check_inputs(graph_, inputs);
  } catch (const Error& error) {
    throw error.with_cause(error.cause() + labels);
  }
  if (options_.on_note) std::ranges::for_each(notes, options_.on_note);
}

void GraphWorkload::type_random_inputs() {
  const std::map<std::string, DType> demanded = demanded_types(graph_);
  const std::optional<DType> type = options_.type;
  GraphParts parts = graph_.parts();
  for (GraphInput& input : parts.inputs) {
    if (!input.shape) {
      throw Error(Error::bad_argument, fmt::format("{} gives no shape for the input {}", name_, input.name),
                  "give the inputs with -i, or add it to the file's \"shapes\"");
    }
    if (!input.type) input.type = demanded.contains(input.name) ? demanded.at(input.name) : type.value_or(DType::f32);
  }
  if (type && std::ranges::count(parts.inputs, type, &GraphInput::type) == 0) {
    fail("--type says {}, but {} leaves no input's type open", to_string(*type), name_);
  }
  if (!graph_.is_typed()) graph_ = Graph(std::move(parts));

  const std::vector<std::string> symbols = symbols_of(graph_);
  for (const auto& [name, value] : dims()) {
    if (std::ranges::count(symbols, name) == 0) {
      throw Error(Error::bad_argument, fmt::format("-D {}={}: the graph has no symbol {}", name, value, name),
                  symbols.empty() ? "" : suggest(name, symbols, "symbols"));
    }
    if (value < 0 || value > max_coordinate) {
      fail("-D {}={}: a dimension must be a whole number from 0 to {}", name, value, max_coordinate);
    }
  }
  if (dims().size() == symbols.size()) graph::check_inputs(graph_, shapes_of_inputs(graph_, dims()));
}

Tensors GraphWorkload::inputs() const {
  if (Tensors given = options_.inputs; !given.empty()) {
    for (auto& [name, tensor] : given) {
      if (graph::is_state(graph_, name)) tensor = copy_of(tensor);
    }
    return given;
  }
  for (const std::string& symbol : symbols_of(graph_)) {
    if (dims().contains(symbol)) continue;
    throw Error(Error::bad_argument, fmt::format("the symbol {} has no value", symbol),
                fmt::format("give the inputs with -i, or its value with -D {}=VALUE", symbol));
  }
  graph::check_sizes(graph::specialize(graph_, dims()), &graph_);
  return valid_random_inputs(graph_, dims(), options_.seed);
}

}  // namespace weft
