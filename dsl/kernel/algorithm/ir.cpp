#include "dsl/kernel/algorithm/ir.h"

#include <cctype>
#include <utility>

#include "runtime/support/fail.h"

namespace weft {
namespace {

const std::pair<DType, Halide::Type> types[] = {
    {DType::boolean, Halide::Bool()}, {DType::u8, Halide::UInt(8)},      {DType::u16, Halide::UInt(16)},
    {DType::u32, Halide::UInt(32)},   {DType::u64, Halide::UInt(64)},    {DType::i8, Halide::Int(8)},
    {DType::i16, Halide::Int(16)},    {DType::i32, Halide::Int(32)},     {DType::i64, Halide::Int(64)},
    {DType::f16, Halide::Float(16)},  {DType::bf16, Halide::BFloat(16)}, {DType::f32, Halide::Float(32)},
    {DType::f64, Halide::Float(64)},
};

}  // namespace

Halide::Type halide_type(DType type) {
  for (const auto& [ours, theirs] : types) {
    if (ours == type) return theirs;
  }
  fail_internal("no Halide type for {}", to_string(type));
}

std::optional<DType> dtype_of(const Halide::Type& type) {
  for (const auto& [ours, theirs] : types) {
    if (theirs == type) return ours;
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

Expr Rewriter::mutate(const Expr& expr) {
  if (!expr.defined()) return expr;
  if (const auto known = expr_replacements.find(expr); known != expr_replacements.end()) return known->second;
  const Expr rebuilt = ir::IRMutator::mutate(expr);  // NOLINT(bugprone-parent-virtual-call): the memo is kept here.
  const Expr replaced = rule_(rebuilt);
  return expr_replacements[expr] = replaced.defined() ? replaced : rebuilt;
}

}  // namespace weft
