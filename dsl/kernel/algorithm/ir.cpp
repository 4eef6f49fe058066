#include "dsl/kernel/algorithm/ir.h"

#include <cctype>
#include <regex>

#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"

namespace weft {

Halide::Type halide_type(DType type) {
  const std::optional<halide_type_t>& halide = element_type(type).halide;
  if (!halide) fail("a kernel cannot take the type {}", to_string(type));
  return *halide;
}

std::optional<DType> dtype_of(const Halide::Type& type) {
  for (const ElementType& row : element_types()) {
    if (row.halide && Halide::Type(*row.halide) == type) return row.type;
  }
  return std::nullopt;
}

Halide::Target halide_target(const Target& target) { return Halide::Target(target.halide()); }

std::string message_of(const Halide::Error& error) {
  std::string text;
  for (const char* c = error.what(); *c != '\0'; ++c) {
    const bool space = std::isspace(static_cast<unsigned char>(*c)) != 0;
    if (!space || (!text.empty() && text.back() != ' ')) text += space ? ' ' : *c;
  }
  if (text.starts_with("Error: ")) text.erase(0, 7);
  if (text.ends_with(' ')) text.pop_back();
  return text.empty() || text == "Error:" ? "one of its internal checks failed" : text;
}

bool have_same_shape(const Halide::Parameter& a, const Halide::Parameter& b) {
  const auto same = [](const Expr& x, const Expr& y) { return x.defined() && y.defined() && ir::equal(x, y); };
  return std::ranges::equal(a.buffer_constraints(), b.buffer_constraints(), [&](const auto& x, const auto& y) {
    return same(x.min, y.min) && same(x.extent, y.extent);
  });
}

Expr ask_buffer(const Expr& expr) {
  static const std::regex field(R"((.+)\.(min|extent|stride)\.(\d+))");
  const auto* variable = expr.as<ir::Variable>();
  std::smatch match;
  if (!variable || !std::regex_match(variable->name, match, field)) return {};
  const Expr buffer = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), match.str(1) + ".buffer", variable->image,
                                         variable->param, {});
  return ir::Call::make(Halide::Int(32), "_halide_buffer_get_" + match.str(2), {buffer, std::stoi(match.str(3))},
                        ir::Call::Extern);
}

Expr Rewriter::mutate(const Expr& expr) {
  if (!expr.defined()) return expr;
  if (const auto known = expr_replacements.find(expr); known != expr_replacements.end()) return known->second;
  const Expr rebuilt = ir::IRMutator::mutate(expr);  // NOLINT(bugprone-parent-virtual-call): the memo is kept here.
  const Expr replaced = rule_(rebuilt);
  return expr_replacements[expr] = replaced.defined() ? replaced : rebuilt;
}

}  // namespace weft
