#include "dsl/kernel/algorithm/names.h"

#include <algorithm>
#include <cctype>
#include <mutex>
#include <regex>

namespace weft {
namespace {

constexpr int reserved_names = 1000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_generated(const std::string& name, char letter, std::size_t min_digits) {
  return name.size() > min_digits && name[0] == letter && std::all_of(name.begin() + 1, name.end(), is_digit);
}

std::string next_numbered(char letter, int& count, std::set<std::string>& taken) {
  std::string name;
  do {
    name = letter + std::to_string(count++);
  } while (!taken.insert(name).second);
  return name;
}

void name_funcs(const FuncGraph& graph, const std::map<std::string, std::string>& output_names, Renaming& renaming) {
  std::set<std::string> taken;
  for (const Halide::Parameter& input : graph.inputs) taken.insert(input.name());
  for (const auto& [func, name] : output_names) renaming.funcs[func] = claim_name(name, taken);

  std::map<std::string, std::string> stems;
  for (const ir::Function& func : graph.funcs) stems[func.name()] = stem_of(func.name());
  std::map<std::string, int> sharing;
  for (const auto& [func, stem] : stems) {
    if (!renaming.funcs.contains(func)) ++sharing[stem];
  }
  for (const ir::Function& func : graph.funcs) {
    const std::string& stem = stems[func.name()];
    if (renaming.funcs.contains(func.name()) || stem.empty() || sharing[stem] > 1) continue;
    renaming.funcs[func.name()] = claim_name(stem, taken);
  }
  std::map<std::string, int> count;
  for (const ir::Function& func : graph.funcs) {
    if (renaming.funcs.contains(func.name())) continue;
    const std::string& stem = stems[func.name()];
    renaming.funcs[func.name()] = stem.empty() ? next_numbered('f', count[stem], taken)
                                               : claim_name(stem + "_" + std::to_string(count[stem]++), taken);
  }
}

void name_vars(const FuncGraph& graph, Renaming& renaming) {
  std::vector<std::string> vars;
  for (const ir::Function& func : graph.funcs) {
    vars.insert(vars.end(), func.args().begin(), func.args().end());
    for (const ir::Definition& update : func.updates()) {
      for (const ir::ReductionVariable& rvar : update.schedule().rvars()) vars.push_back(rvar.var);
    }
  }
  // An RDom's variables are `<domain>$x`, `<domain>$y` and so on, so renaming must keep their common prefix.
  std::set<std::string> taken;
  for (const std::string& var : vars) taken.insert(var.substr(0, var.rfind('$')));
  std::map<std::string, std::string> starts;
  int generated_vars = 0;
  int generated_domains = 0;
  for (const std::string& var : vars) {
    const std::size_t dollar = std::min(var.rfind('$'), var.size());
    const std::string start = var.substr(0, dollar);
    auto [entry, is_new] = starts.try_emplace(start, start);
    if (is_new && is_generated(start, 'v', 4)) {
      entry->second = next_numbered('v', generated_vars, taken);
    } else if (is_new && is_generated(start, 'r', 4)) {
      entry->second = next_numbered('r', generated_domains, taken);
    } else if (is_new && identifier(start) != start) {
      entry->second = claim_name(identifier(start), taken);
    }
    renaming.vars[var] = entry->second + var.substr(dollar);
  }
}

}  // namespace

void reserve_low_names() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (int i = 0; i < reserved_names; ++i) {
      ir::unique_name('v');
      ir::unique_name('r');
    }
  });
}

bool is_generated_var(const std::string& name) { return is_generated(name, 'v', 4) || is_generated(name, 'r', 4); }

std::string identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name.empty() || is_digit(name[0]) ? "_" + name : name;
}

bool is_cpp_keyword(const std::string& name) {
  static const std::string keywords =
      " alignas alignof and asm auto bool break case catch char class compl concept const constexpr continue default "
      "delete do double else enum explicit export extern false float for friend goto if inline int linux long main "
      "mutable namespace new not nullptr operator or private protected public register requires restrict return short "
      "signed sizeof static struct switch template this throw true try typedef typename typeof union unix unsigned "
      "using virtual void volatile while xor ";
  return keywords.find(" " + name + " ") != std::string::npos;
}

std::string stem_of(const std::string& func) {
  if (is_generated(func, 'f', 1)) return "";
  // rfactor, in and clone_in build names from other Funcs' names, so suffixes and generated numbers occur inside too.
  static const std::regex suffix(R"(\$[0-9]+)");
  static const std::regex numbered(
      "^(f)[0-9]+(?=_(intm|in_|wrapper|global_wrapper|clone))|(_in_f)[0-9]+$|^(lambda)_[0-9]+");
  return identifier(std::regex_replace(std::regex_replace(func, suffix, ""), numbered, "$1$3$4"));
}

std::string claim_name(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int n = 2; !taken.insert(name).second; ++n) name = wanted + "_" + std::to_string(n);
  return name;
}

Renaming stable_names(const FuncGraph& graph, const std::map<std::string, std::string>& output_names) {
  Renaming renaming;
  name_funcs(graph, output_names, renaming);
  name_vars(graph, renaming);
  return renaming;
}

}  // namespace weft
