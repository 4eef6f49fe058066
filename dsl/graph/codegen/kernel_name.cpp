#include "dsl/graph/codegen/kernel_name.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/partition/partition.h"
#include "runtime/cache/cache.h"

namespace weft::fusion {
namespace {

constexpr std::size_t most_ops = 4;

/// A text with a line for each value of a group, depth first from its outputs. Any change to it renames every kernel.
class CanonicalForm {
 public:
  CanonicalForm(const Graph& graph, const Layouts& layouts, const Group& group, const Target& target)
      : graph_(graph), layouts_(layouts), is_cuda_(target.api() == Target::Api::cuda) {
    for (const Node& node : group.nodes) members_.insert(node.outputs.begin(), node.outputs.end());
    for (const Boundary& output : group.boundaries) {
      const std::size_t number = add(output.value);
      text += fmt::format("output {} {}\n", number, spell_layout(output.value));
    }
  }

  std::string text;
  std::vector<std::string> ops;  ///< Each once, in the order of the text, without the views that are only strides.

 private:
  /// Returns the value's number. The limits on a group's size bound the depth.
  std::size_t add(const std::string& value) {
    if (const auto known = numbers_.find(value); known != numbers_.end()) return known->second;
    const TensorType& type = graph_.type_of(value);
    std::string source;
    if (is_immediate(graph_, value)) {
      source = fmt::format("constant {}", graph::known_value(graph_, value)->get(Shape(type.shape.size(), 0)));
    } else if (members_.contains(layouts_.at(value).base)) {
      source = spell_node(*graph::producer_of(graph_, value), value);
    } else {
      source = "input " + spell_layout(value);
    }
    // Indices whose type is left open are planned as i32, and often arrive as i64. One schedule serves both.
    const DType element = type.type == DType::i64 ? DType::i32 : type.type;
    text += fmt::format("{}[{}] {}\n", to_string(element), spell(type.shape), source);
    return numbers_.emplace(value, numbers_.size()).first->second;
  }

  std::string spell_node(const Node& node, const std::string& output) {
    std::string line = fmt::format("{}.{}", node.op, std::ranges::find(node.outputs, output) - node.outputs.begin());
    for (const std::string& input : node.inputs) line += fmt::format(" {}", add(input));
    for (const auto& [name, attribute] : node.attrs) {
      const Dims* dims = std::get_if<Dims>(&attribute);
      line += fmt::format(" {}={}", name, dims != nullptr ? spell(*dims) : graph::describe_attribute(attribute));
    }
    if (members_.contains(output) && std::ranges::count(ops, node.op) == 0) ops.push_back(node.op);
    return line;
  }

  /// A letter for each axis that is not 1, from the innermost: a unit stride, contiguous with the last, or strided.
  std::string spell_layout(const std::string& value) const {
    const TensorType& type = graph_.type_of(value);
    const ValueLayout& layout = layouts_.at(value);
    std::string letters;
    Dim next = 1;
    for (const int axis : non_unit_axes(type.shape)) {
      const Dim& stride = layout.strides[axis];
      letters += is_unit(stride) ? 'u' : stride == next ? 'c' : 's';
      next = stride * type.shape[axis];
    }
    return is_cuda_ && !is_multiple(layout.offset * size_of(type.type), 16) ? letters + " unaligned" : letters;
  }

  /// Each symbol is spelt as its number, in the order in which they first appear.
  std::string spell(const Dims& dims) {
    std::string result, symbol;
    for (const Dim& dim : dims) {
      for (const unsigned char c : to_string(dim) + ",") {
        if (std::isalpha(c) != 0 || c == '_' || (!symbol.empty() && std::isdigit(c) != 0)) {
          symbol += static_cast<char>(c);
          continue;
        }
        if (!symbol.empty()) result += fmt::format("s{}", symbols_.emplace(symbol, symbols_.size()).first->second);
        symbol.clear();
        result += static_cast<char>(c);
      }
    }
    return result;
  }

  const Graph& graph_;
  const Layouts& layouts_;
  const bool is_cuda_;
  std::set<std::string> members_;
  std::map<std::string, std::size_t> numbers_, symbols_;
};

}  // namespace

std::string kernel_name(const Graph& graph, const Layouts& layouts, const Group& group, bool on_tensor_cores,
                        const PlanOptions& options) {
  CanonicalForm form(graph, layouts, group, options.target);
  std::erase(form.ops, group.kind);
  form.ops.resize(std::min(form.ops.size(), most_ops));
  form.ops.insert(form.ops.begin(), group.kind);
  form.text += fmt::format("{} {} {}", static_cast<int>(options.target.api()), options.fast_math, on_tensor_cores);
  if (options.relaxed_math && !options.fast_math) form.text += " relaxed";
  return fmt::format("{}_{:.8}", fmt::join(form.ops, "_"), content_hash(form.text));
}

}  // namespace weft::fusion
