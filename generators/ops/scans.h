#pragma once

#include <Halide.h>

#include <string>
#include <string_view>
#include <vector>

namespace weft::ops {

/// The mark is a trace tag, since that is the only annotation that Halide lets a Func carry.
inline constexpr std::string_view associative_tag = "associative scan";

/// Defines the running results of `term` along the dimension `along` of `vars`, for positions below `length`. `combine`
/// must be associative, apart from rounding, since a schedule may then use `split_scan` whatever it computes.
inline Halide::Func scan(const std::string& name, const std::vector<Halide::Var>& vars, std::size_t along,
                         const Halide::Expr& length, const Halide::Expr& term,
                         Halide::Expr (*combine)(const Halide::Expr&, const Halide::Expr&)) {
  const Halide::RDom r(1, length - 1, "r");
  std::vector<Halide::Expr> own(vars.begin(), vars.end()), before = own;
  own[along] = r;
  before[along] = r - 1;
  Halide::Func func(name);
  func(vars) = term;
  func(own) = combine(func(before), func(own));
  func.add_trace_tag(std::string(associative_tag));
  return func;
}

}  // namespace weft::ops
