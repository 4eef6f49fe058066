#include "dsl/graph/partition/plan_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/edges.h"
#include "runtime/cache/cache.h"
#include "runtime/support/diagnostic.h"

namespace weft::fusion {
namespace {

/// A name with odd characters is a JSON string.
std::string spelt(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  return !name.empty() && std::ranges::all_of(name, is_plain)
             ? name
             : nlohmann::json(name).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// Indices whose type is left open are planned as i32, and often arrive as i64. One plan serves both.
std::string spelt(const TensorType& type) {
  return to_string(TensorType{type.type == DType::i64 ? DType::i32 : type.type, type.shape});
}

/// The words of each line that has any, without its comment.
std::vector<std::vector<Span>> words_of(const std::shared_ptr<const Source>& file) {
  const std::string& text = file->text;
  std::vector<std::vector<Span>> lines(1);
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t begin = at;
    if (text[at] == '\n' || text[at] == '\r') lines.emplace_back();
    if (std::isspace(static_cast<unsigned char>(text[at])) != 0) {
      ++at;
    } else if (text.compare(at, 2, "//") == 0) {
      at = text.find_first_of("\r\n", at);
    } else if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at) at += text[at] == '\\' ? 1 : 0;
      lines.back().push_back({file, begin, at = std::min(at + 1, text.size())});
    } else {
      lines.back().push_back({file, begin, at = std::min(text.find_first_of(" \t\r\n", at), text.size())});
    }
  }
  std::erase_if(lines, [](const std::vector<Span>& words) { return words.empty(); });
  return lines;
}

}  // namespace

WantedParts::WantedParts(const Graph& graph, const std::vector<Part>& planned, std::shared_ptr<const Source> file)
    : graph_(graph), lines_of_(graph.parts().nodes.size()) {
  std::map<std::string, int> positions;
  for (const Part& part : planned) {
    for (const auto& [position, access] : part.members)
      positions[spelt(graph.parts().nodes[position].outputs[0])] = position;
  }
  for (const std::vector<Span>& words : words_of(file)) {
    Line& line = lines_.emplace_back(Line{{file, words.front().begin, words.back().end}});
    for (const Span& word : words) {
      const std::string name = file->text.substr(word.begin, word.end - word.begin);
      if (!positions.contains(name)) {
        std::vector<std::string> names;
        for (const auto& [known, position] : positions) names.push_back(known);
        refuse(word, fmt::format("no kernel of this graph computes {}", name), suggest(name, names, "nodes"));
      }
      line.nodes[positions.at(name)] = word;
      lines_of_[positions.at(name)].insert(static_cast<int>(lines_.size()) - 1);
    }
  }
  for (const auto& [name, position] : positions) {
    if (!lines_of_[position].empty()) continue;
    refuse(lines_.empty() ? Span{file} : lines_.back().span, fmt::format("no line has the node {}", name),
           "add it to a line, or delete the file to have it written again");
  }
}

void WantedParts::check(const std::vector<Part>& parts) const {
  std::set<std::set<int>> made;
  std::unordered_map<std::string, std::string> reasons;
  for (const Part& part : parts) {
    std::set<int> nodes;
    for (const auto& [position, access] : part.members) nodes.insert(position);
    made.insert(std::move(nodes));
    reasons.emplace(part.outputs.back().value, part.outputs.back().reason);
  }
  for (const Line& line : lines_) {
    std::set<int> nodes;
    for (const auto& [position, word] : line.nodes) nodes.insert(position);
    if (made.contains(nodes)) continue;
    // A node that starts a kernel although it is not its line's last is where the line has been cut.
    for (auto node = std::next(line.nodes.rbegin()); node != line.nodes.rend(); ++node) {
      const std::string& name = graph_.parts().nodes[node->first].outputs[0];
      if (!reasons.contains(name)) continue;
      refuse(node->second,
             fmt::format("{} cannot be in one kernel with {}: {}", name,
                         graph_.parts().nodes[*nodes.rbegin()].outputs[0], reasons.at(name)),
             "move it, and the nodes that only it needs, to a line of their own");
    }
    refuse(line.span, "these nodes cannot be one kernel",
           "list a node only with nodes that read it, and twice only if it is a map that is not an output");
  }
}

std::string plan_file_name(const Graph& graph, const PlanOptions& options) {
  std::string text = fmt::format("{} {} {} {}", static_cast<int>(options.target.api()), options.fuse, options.fast_math,
                                 options.relaxed_math);
  for (const Node& node : graph.parts().nodes) {
    text += fmt::format("\n{} {} {} {}", node.op, node.inputs, node.outputs, spelt(graph.type_of(node.outputs[0])));
    for (const std::string& input : node.inputs) text += spelt(graph.type_of(input));
    for (const auto& [name, attribute] : node.attrs) {
      if (!std::holds_alternative<Tensor>(attribute)) text += name + graph::describe_attribute(attribute);
    }
  }
  return fmt::format("graph_{:.8}.plan", content_hash(text + fmt::format("{}", graph.parts().outputs)));
}

std::string plan_file_text(const std::vector<PlanLine>& lines) {
  std::string text =
      "// Each line is one kernel, and lists its nodes. Join lines to fuse them, and split a line to cut it.\n";
  for (PlanLine names : lines) {
    for (std::string& name : names) name = spelt(name);
    text += fmt::format("{}\n", fmt::join(names, " "));
  }
  return text;
}

std::string plan_file_text(const Graph& graph, const std::vector<Part>& parts) {
  std::vector<PlanLine> lines;
  for (const Part& part : parts) {
    PlanLine& line = lines.emplace_back();
    for (const auto& [position, access] : part.members) line.push_back(graph.parts().nodes[position].outputs[0]);
  }
  return plan_file_text(lines);
}

}  // namespace weft::fusion
