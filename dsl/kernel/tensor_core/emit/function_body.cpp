#include "dsl/kernel/tensor_core/emit/function_body.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/tensor_core/match/gathering.h"

namespace weft::tensor_core {

FunctionBody::FunctionBody(const FusedProduct& fusion, Region region, Scalars& scalars)
    : region_(std::move(region)),
      scalars_(scalars),
      translator_([this](const Expr& leaf) { return read(leaf); }, /*fast_math=*/false, fusion.settings.span()) {}

Expr FunctionBody::variable(const Halide::Type& type, const std::string& text) {
  return ir::Variable::make(type, *known_.insert(text).first);
}

std::string FunctionBody::translate(const Expr& expr) {
  return translator_.translate(Replacer([&](const Expr& part) {
                                 const bool stays = ir::is_const(part) || part.type().is_float() || !is_hoistable(part);
                                 return stays ? Expr() : variable(part.type(), scalars_.read(part));
                               }).mutate(expr));
}

std::string FunctionBody::statements() const {
  std::string text;
  for (const std::string& line : translator_.lines()) text += "    " + line + "\n";
  return text;
}

bool FunctionBody::is_hoistable(const Expr& expr) const {
  bool is_known = false;
  for_each_node<ir::Variable>(expr, [&](const ir::Variable* each) { is_known |= known_.contains(each->name); });
  return !is_known && is_launch_constant(expr);
}

std::string FunctionBody::read(const Expr& leaf) {
  if (as_load(leaf)) return scalars_.gather(BufferAccess(leaf), translator_);
  if (const auto word = as_fetched_word(leaf)) return fmt::format("words[{}]", *word);
  if (const auto number = as_variable(leaf)) {
    const int own_axis = axis::of(*number);
    return scalars_.coordinate(region_, *number,
                               axis::is_batch(own_axis)  ? fmt::format("batch[{}]", own_axis - axis::first_batch)
                               : own_axis == axis::depth ? depth_
                                                         : "index");
  }
  const std::string& name = leaf.as<ir::Variable>()->name;
  return known_.contains(name) ? name : scalars_.read(leaf);
}

Expr Half::field_for(const Expr& value, FunctionBody& user) {
  const auto index =
      std::ranges::find_if(values_, [&](const Expr& known) { return ir::graph_equal(known, value); }) - values_.begin();
  if (index == std::ssize(values_)) values_.push_back(value);
  return user.variable(value.type(), fmt::format("{}.value_{}", name_, index));
}

bool Half::reads_data() const {
  return std::ranges::any_of(values_, [](const Expr& value) { return weft::reads_data(value); });
}

std::string Half::source(FunctionBody& body) const {
  std::string fields;
  std::vector<std::string> results;
  for (const Expr& value : values_) {
    fields += fmt::format("    {} value_{};\n", value_type(value.type()), results.size());
    results.push_back(body.translate(value));
  }
  return fmt::format(R"(
  struct {0} {{
{2}  }};
  static __forceinline__ {0} {1}(const Arguments& args, int index, const int (&batch)[2]) {{
{3}    return {{{4}}};
  }}
)",
                     type_, name_, fields, body.statements(), fmt::join(results, ", "));
}

Expr address_in_halves(const BufferAccess& access, int side) {
  const std::vector<Expr>& indices = access.call().args;
  std::vector<Expr> fixed(indices.size(), 0);
  std::array<Expr, 3> sums;  // Along the side, along the depth, and along both.
  for (int d = 0; d < std::ssize(indices); ++d) {
    for (const Expr& term : terms_of(indices[d])) {
      if (is_launch_constant(term)) {
        fixed[d] += term;
        continue;
      }
      Expr& sum = sums.at(!moves_along(term, axis::depth) ? 0 : moves_along(term, side) ? 2 : 1);
      const Expr bytes = Halide::cast<std::int64_t>(term) * (access.stride(d) * access.call().type.bytes());
      sum = sum.defined() ? sum + bytes : bytes;
    }
  }
  Expr address = access.address_of(fixed);
  for (const Expr& sum : sums) address = sum.defined() ? address + sum : address;
  return address;
}

}  // namespace weft::tensor_core
