#include "dsl/graph/ops/hiding.h"

#include <cmath>
#include <string_view>
#include <utility>

#include "dsl/graph/ir/attributes.h"
#include "runtime/support/fail.h"

namespace weft::graph {

Hiding hiding_of(const Attributes& attrs) {
  const auto found = attrs.find("hidden");
  if (found == attrs.end()) return Hiding::skip;
  constexpr std::pair<std::string_view, Hiding> names[] = {
      {"skip", Hiding::skip}, {"replace", Hiding::replace}, {"add", Hiding::add}};
  const auto* given = std::get_if<std::string>(&found->second);
  for (const auto& [name, hiding] : names) {
    if (given != nullptr && *given == name) return hiding;
  }
  fail(R"(the attribute hidden must be "skip", "replace" or "add", but is {})", describe_attribute(found->second));
}

double fill_of(const Attributes& attrs) {
  return attrs.contains("fill") ? std::get<double>(attrs.at("fill")) : -HUGE_VAL;
}

}  // namespace weft::graph
