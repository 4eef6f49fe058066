#include "dsl/graph/ops/registry.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/ops/generator_call.h"
#include "dsl/graph/ops/index_map.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

// No registration can take a name with either prefix.
constexpr std::string_view builtin_prefix = "weft::", user_prefix = "user::";

/// Null if there is none.
const Op* find_builtin(std::string_view name, std::size_t inputs) {
  static const auto by_name = [] {
    // Equal keys stay in the order of insertion, so an op's own name comes before another's alias.
    std::multimap<std::string_view, const Op*> index;
    for (const Op* op : builtin_ops) index.emplace(op->name, op);
    for (const Op* op : builtin_ops) {
      for (const std::string_view alias : op->aliases) index.emplace(alias, op);
    }
    return index;
  }();
  const auto [first, end] = by_name.equal_range(name);
  const auto fitting = std::find_if(first, end, [&](const auto& entry) {
    return inputs >= entry.second->inputs.min && inputs <= entry.second->inputs.max;
  });
  return first == end ? nullptr : (fitting == end ? first : fitting)->second;
}

class Registry {
 public:
  void add(const std::string& name, CustomOp custom, GeneratorBinder bind) {
    const std::lock_guard lock(mutex_);
    const auto [place, is_new] = entries_.try_emplace(name);
    if (!is_new) fail(Error::bad_graph, "cannot register the op {}: it is registered already", name);
    place->second.custom = std::move(custom);
    place->second.bind = std::move(bind);
    place->second.op = Op{.name = place->first.c_str(),
                          .inputs = {.min = 0, .max = OpInputs::any_number},
                          .infer = nullptr,
                          .reference = nullptr,
                          .op_class = Custom{&place->second.custom}};
  }

  /// Null if there is none.
  const Op* find(std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &*found->second.op;
  }

  /// Of a registered op. It is empty unless that is a generator.
  const GeneratorBinder& binder_of(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return entries_.at(name).bind;
  }

  std::vector<std::string> names() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [name, entry] : entries_) names.push_back(name);
    return names;
  }

 private:
  struct Entry {
    CustomOp custom;
    GeneratorBinder bind;
    std::optional<Op> op;
  };

  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::string suggest_op(const std::string& name) {
  if (name == "scaled_dot_product_attention") {
    return "use flash_attn, but mind that its causal aligns the last query with the last key, and PyTorch's the first "
           "with the first";
  }
  if (name.starts_with(user_prefix)) return "the program that wrote the graph had registered its own op of this name";
  std::vector<std::string> names = builtin_op_names();
  for (const std::string& registered : registry().names()) {
    if (std::ranges::count(names, registered) == 0) names.push_back(registered);
  }
  // `suggest` cuts a long list short, so only its guess is kept.
  const std::string hint = suggest(name, names, "ops");
  return fmt::format("{}the ops are {}", hint.substr(0, hint.find("the ops are")), fmt::join(names, ", "));
}

const Op* find_op(std::string_view name, std::size_t inputs, bool prefers_builtin) {
  if (name.starts_with(builtin_prefix)) return find_builtin(name.substr(builtin_prefix.size()), inputs);
  if (name.starts_with(user_prefix)) return registry().find(name.substr(user_prefix.size()));
  const Op* builtin = find_builtin(name, inputs);
  const Op* registered = builtin != nullptr && prefers_builtin ? nullptr : registry().find(name);
  return registered != nullptr ? registered : builtin;
}

const Op& resolve(Node& node, bool prefers_builtin) {
  // The names differ if a user has copied the node out of a graph and named another op in it.
  if (node.definition != nullptr && op_of(node).name == node.op) return op_of(node);
  const Op* op = find_op(node.op, node.inputs.size(), prefers_builtin);
  if (op == nullptr) throw Error(Error::bad_graph, fmt::format("unknown op {}", shown(node.op)), suggest_op(node.op));
  node.op = op->name;
  node.definition = op;
  return *op;
}

}  // namespace

std::vector<std::string> builtin_op_names() {
  std::vector<std::string> names;
  for (const Op* op : builtin_ops) names.emplace_back(op->name);
  return names;
}

const Op& resolve_op(Node& node) { return resolve(node, /*prefers_builtin=*/false); }

const Op& resolve_builtin_op(Node& node) { return resolve(node, /*prefers_builtin=*/true); }

std::string op_name_in_files(const Node& node) {
  if (find_builtin(node.op, node.inputs.size()) == nullptr || registry().find(node.op) == nullptr) return node.op;
  return std::string(kind_of(node) == OpKind::custom ? user_prefix : builtin_prefix) + node.op;
}

void register_compiled_op(const std::string& name, CustomOp op, GeneratorBinder bind) {
  if (shown(name) != name) {
    fail(Error::bad_graph, "cannot register the op {}: a name takes only letters, digits, _ and .", shown(name));
  }
  if (!op.infer || !op.run) fail(Error::bad_graph, "cannot register the op {}: it needs both infer and run", name);
  registry().add(name, std::move(op), std::move(bind));
}

bool is_generator_op(const Node& node) { return kind_of(node) == OpKind::custom && registry().binder_of(node.op); }

GeneratorCall generator_call(const Graph& graph, const Node& node, const Target& target) {
  return registry().binder_of(node.op)(typed_node(graph, node).inputs, node.attrs, target);
}

}  // namespace weft::graph

void weft::register_op(const std::string& name, CustomOp op) {
  graph::register_compiled_op(name, std::move(op), nullptr);
}
