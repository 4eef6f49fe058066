#include "dsl/kernel/tensor_core/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

class ArgumentReader {
 public:
  explicit ArgumentReader(const Directive& directive) : directive_(directive), arguments_(match_arguments(directive)) {}

  const Term* find(const char* name) const {
    const auto found = arguments_.find(name);
    return found == arguments_.end() ? nullptr : &found->second;
  }

  Setting<int> number(const char* name) const {
    const Term* term = find(name);
    return term ? Setting(constant(*term), term->span) : Setting<int>();
  }

  Setting<std::vector<int>> numbers(const char* name) const {
    const Term* term = find(name);
    if (!term) return {};
    std::vector<int> values;
    for (const Term& item : term->operands) values.push_back(constant(item));
    return {values, term->span};
  }

  /// True if it is left out.
  Setting<bool> flag(const char* name) const { return {!find(name) || find(name)->integer != 0, directive_.span}; }

  template <class T>
  Setting<T> choice(const char* name, const std::map<std::string, T>& values) const {
    const Term* term = find(name);
    return term ? Setting(values.at(term->text), term->span) : Setting<T>();
  }

 private:
  int constant(const Term& term) const {
    if (term.kind == Term::Kind::integer) return static_cast<int>(term.integer);
    refuse(term.span,
           fmt::format("{} takes constants, and {} is known only at run time", directive_.name, excerpt(term)),
           "use a number or a param");
  }

  const Directive& directive_;
  NamedArguments arguments_;
};

Setting<int> read_consumer_groups(const ArgumentReader& given, const Span& span) {
  const bool ping_pong = given.find("form") && given.find("form")->text == "PingPong";
  const Setting<int> consumer_groups = given.number("teams");
  if (consumer_groups && ping_pong != (*consumer_groups > 1)) {
    refuse(consumer_groups.span,
           fmt::format("{} cannot have {} team{}", given.find("form")->text, *consumer_groups,
                       *consumer_groups > 1 ? "s" : ""),
           "Cooperative is one team of warps, and PingPong is two or more");
  }
  return {consumer_groups.value_or(ping_pong ? 2 : 1), span};
}

}  // namespace

bool starts_kernel(const Directive& directive) {
  return directive.name == "tensor_core" || directive.name == "flash_attention";
}

void Settings::add(const Directive& directive) {
  const std::string& name = directive.name;
  if (directives.empty() && !starts_kernel(directive)) {
    refuse(directive.span, fmt::format("{} is for a Func on tensor cores", name),
           fmt::format("write {}.tensor_core() before it", root_of(directive.subject).text));
  }
  const std::string& rival = starts_kernel(directive) && !directives.empty() ? directives.front().name : name;
  if (name != "swizzle" && std::ranges::count(directives, rival, &Directive::name) > 0) {
    refuse(directive.span, fmt::format("{} already has a {}", root_of(directive.subject).text, rival),
           "keep one of them");
  }
  directives.push_back(directive);

  const ArgumentReader given(directive);
  if (starts_kernel(directive)) {
    m = given.number(is_attention() ? "queries" : "m");
    n = given.number("n");
    k = given.number(is_attention() ? "keys" : "k");
    family = given.choice<Family>("family", {{"MmaSync", Family::mma_sync}, {"Wgmma", Family::wgmma}});
  } else if (name == "warps") {
    warps = given.number("count");
    policy = given.choice<WarpPolicy>(
        "policy",
        {{"Square", WarpPolicy::square}, {"FullRow", WarpPolicy::full_row}, {"FullCol", WarpPolicy::full_column}});
  } else if (name == "swizzle") {
    swizzles.push_back({*given.find("operand"),
                        given.choice<int>("mode", {{"None", 0}, {"Bytes32", 32}, {"Bytes64", 64}, {"Bytes128", 128}})});
  } else if (name == "pipeline") {
    stages = given.number("stages");
    stage = given.numbers("stage");
    order = given.numbers("order");
  } else if (name == "warp_specialize") {
    consumer_groups = read_consumer_groups(given, directive.span);
  } else if (name == "cluster") {
    cluster_m = given.number("m");
    cluster_n = given.number("n");
  } else if (name == "split_k") {
    split = given.number("parts");
  } else if (name == "persistent") {
    persistent = given.flag("on");
  } else if (name == "fast_accumulate") {
    fast_accumulate = given.flag("on");
  } else if (name == "group_tiles") {
    group_rows = given.number("rows");
  } else {
    tma_store = given.flag("on");
    store_columns = given.number("columns");
    store_slots = given.number("slots");
  }
}

bool Settings::says_the_same(const Settings& other) const {
  return std::ranges::is_permutation(directives, other.directives, [](const Directive& a, const Directive& b) {
    return a.name == b.name && a.arguments == b.arguments;
  });
}

}  // namespace weft::tensor_core
