#include <fmt/format.h>

#include <bit>

#include "dsl/kernel/apply/apply_state.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::Parameter;

constexpr int max_alignment = 128;  // The alignment of a new Tensor.

/// The generator's mins and extents are part of what it computes, so a schedule adds to them but cannot replace them.
void add_constraint(DirectiveCall& call, const char* field, Expr (Parameter::*get)(int) const,
                    void (Parameter::*set)(int, const Expr&)) {
  auto [buffer, d] = call.state.dimension(call.directive.subject);
  const Expr value = call.state.int32(call[field]);
  const Expr present = (buffer.*get)(d);
  if (!present.defined()) return (buffer.*set)(d, value);
  const Expr same = ir::simplify(present == value);
  if (ir::is_const_zero(same)) {
    refuse(call[field].span,
           fmt::format("the {} of {} is already {}", field, to_string(call.directive.subject), text_of(present)),
           "remove this constraint");
  }
  if (ir::is_const_one(same)) return;
  const std::string message =
      fmt::format("the {} of {} must be {}", field, to_string(call.directive.subject), to_string(call[field]));
  const Expr error = ir::requirement_failed_error(same, {Expr(message)});
  call.state.scheduled.graph.requirements.push_back(ir::AssertStmt::make(same, error));
}

void set_min(DirectiveCall& call) {
  add_constraint(call, "min", &Parameter::min_constraint, &Parameter::set_min_constraint);
}

void set_extent(DirectiveCall& call) {
  add_constraint(call, "extent", &Parameter::extent_constraint, &Parameter::set_extent_constraint);
}

void set_stride(DirectiveCall& call) {
  auto [buffer, d] = call.state.dimension(call.directive.subject);
  const Term& stride = call["stride"];
  const bool any = stride.kind == Term::Kind::call && stride.text == "Expr";
  const Expr value = any ? Expr() : call.state.int32(stride);
  if (!any && ir::can_prove(value < 1)) {
    refuse(stride.span, fmt::format("a stride of {} cannot be laid out", to_string(stride)), "use a positive stride");
  }
  buffer.set_stride_constraint(d, value);
}

void set_host_alignment(DirectiveCall& call) {
  Parameter buffer = call.state.buffer(call.directive.subject);
  const Term& bytes = call["bytes"];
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
      {"set_bounds", [](DirectiveCall& c) { set_min(c), set_extent(c); }},
      {"set_stride", set_stride},
      {"set_host_alignment", set_host_alignment},
  };
}

}  // namespace weft
