#include "dsl/kernel/schedule/requirements.h"

#include <algorithm>
#include <span>

#include "runtime/support/diagnostic.h"
#include "runtime/tensor/element_type.h"

namespace weft {
namespace {

using Kind = Expression::Kind;

bool is_cuda_architecture(std::string_view word) {
  if (!word.starts_with("sm_")) return false;
  word.remove_prefix(3);
  if (word.ends_with('a')) word.remove_suffix(1);
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

void check_feature(const std::string& word, const Span& span) {
  std::vector<std::string> known = {"cpu", "gpu", "cuda", "opencl", "sm_80",      "sm_90a",
                                    "x86", "arm", "avx2", "avx512", "interleaved"};
  for (const ElementType& row : element_types()) known.emplace_back(row.name);
  if (is_cuda_architecture(word) || std::ranges::find(known, word) != known.end()) return;
  refuse(span, "there is no feature called " + word, suggest(word, known, "features"));
}

void check_requirement(const Expression& condition) {
  if (condition.kind == Kind::name) return check_feature(condition.text, condition.span);
  const bool is_logical = condition.text == "!" || condition.text == "&&" || condition.text == "||";
  if (condition.kind != Kind::chain && !is_logical) {
    refuse(condition.head, "`requires` takes only features, joined by commas, || and !",
           "write, for example, requires cuda, f16 || bf16;");
  }
  for (const Expression& operand : condition.operands) check_requirement(operand);
}

bool requirement_holds(const Expression& condition, const ScheduleContext& context) {
  if (condition.kind == Kind::name) return context.features.contains(condition.text);
  bool holds = requirement_holds(condition.operands[0], context);
  if (condition.kind == Kind::unary) return !holds;
  for (const Expression& link : std::span(condition.operands).subspan(1)) {
    const bool right = requirement_holds(link.operands[0], context);
    holds = link.text == "&&" ? holds && right : holds || right;
  }
  return holds;
}

}  // namespace weft
