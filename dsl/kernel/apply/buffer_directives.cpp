#include <fmt/format.h>

#include <bit>

#include "dsl/kernel/apply/binding.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::Parameter;

constexpr int max_alignment = 128;  // The alignment of a new Tensor.

/// The generator's mins and extents are part of what it computes, so a schedule adds to them but cannot replace them.
void add_constraint(Step& step, const char* field, Expr (Parameter::*get)(int) const,
                    void (Parameter::*set)(int, const Expr&)) {
  auto [buffer, d] = step.binding.dimension(step.directive.subject);
  const Expr value = step.binding.int32(step[field]);
  const Expr present = (buffer.*get)(d);
  if (!present.defined()) return (buffer.*set)(d, value);
  const Expr same = ir::simplify(present == value);
  if (ir::is_const_zero(same)) {
    refuse(step[field].span,
           fmt::format("the {} of {} is already {}", field, to_string(step.directive.subject), text_of(present)),
           "remove this constraint");
  }
  if (ir::is_const_one(same)) return;
  const std::string message =
      fmt::format("the {} of {} must be {}", field, to_string(step.directive.subject), to_string(step[field]));
  const Expr error = ir::requirement_failed_error(same, {Expr(message)});
  step.binding.scheduled.graph.requirements.push_back(ir::AssertStmt::make(same, error));
}

void set_min(Step& step) { add_constraint(step, "min", &Parameter::min_constraint, &Parameter::set_min_constraint); }

void set_extent(Step& step) {
  add_constraint(step, "extent", &Parameter::extent_constraint, &Parameter::set_extent_constraint);
}

void set_stride(Step& step) {
  auto [buffer, d] = step.binding.dimension(step.directive.subject);
  const Term& stride = step["stride"];
  const bool any = stride.kind == Term::Kind::call && stride.text == "Expr";
  const Expr value = any ? Expr() : step.binding.int32(stride);
  if (!any && ir::can_prove(value < 1)) {
    refuse(stride.span, fmt::format("a stride of {} cannot be laid out", to_string(stride)), "use a positive stride");
  }
  buffer.set_stride_constraint(d, value);
}

void set_host_alignment(Step& step) {
  Parameter buffer = step.binding.buffer(step.directive.subject);
  const Term& bytes = step["bytes"];
  if (bytes.kind != Term::Kind::integer || !std::has_single_bit<std::uint64_t>(bytes.integer) ||
      bytes.integer < buffer.type().bytes() || bytes.integer > max_alignment) {
    refuse(bytes.span, fmt::format("{} is not an alignment for {}", to_string(bytes), buffer.name()),
           fmt::format("use a power of two from {} to {}", buffer.type().bytes(), max_alignment));
  }
  buffer.set_host_alignment(static_cast<int>(bytes.integer));
}

}  // namespace

Handlers buffer_directives() {
  return {
      {"set_min", set_min},
      {"set_extent", set_extent},
      {"set_bounds", [](Step& s) { set_min(s), set_extent(s); }},
      {"set_stride", set_stride},
      {"set_host_alignment", set_host_alignment},
  };
}

}  // namespace weft
