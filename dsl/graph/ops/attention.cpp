#include "dsl/graph/ops/attention.h"

#include <cmath>
#include <string_view>
#include <utility>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ops/op.h"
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

bool has_bias(const Attributes& attrs) {
  const auto found = attrs.find("biased");
  if (found == attrs.end()) return false;
  Attributes own = {*found};
  return normal_bool(own, "biased", false);
}

double fill_of(const Attributes& attrs) { return attrs.contains("fill") ? attr<double>(attrs, "fill") : -HUGE_VAL; }

std::optional<Dim> head_group_size(const Dims& q, const Dims& k, const Dims& v) {
  const auto heads = [](const Dims& shape) { return shape.size() < 3 ? Dim(1) : shape[shape.size() - 3]; };
  const Dim shared = heads(k) == 1 ? heads(v) : heads(k);
  if (shared == 1 || heads(q) == shared) return std::nullopt;
  return heads(q).divided_by(shared);
}

}  // namespace weft::graph
