#include "dsl/kernel/tensor_core/emit/scalars.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace weft::tensor_core {
namespace {

/// The word with which `divide` takes a quotient by multiplying: a rounded-up reciprocal, and above it a shift.
Expr reciprocal_of(const Expr& divisor) {
  const Expr positive = Halide::cast<std::uint32_t>(Halide::max(divisor, 1));
  const Expr shift = Halide::cast<std::uint64_t>(63 - Halide::count_leading_zeros(positive - 1));
  const Expr wide = Halide::cast<std::uint64_t>(positive);
  return Halide::cast<std::int64_t>(((ir::make_one(Halide::UInt(64)) << shift) + wide - 1) / wide + (shift << 32));
}

}  // namespace

std::string Scalars::read(const Expr& constant) {
  const Halide::Type type = constant.type();
  if (!type.is_float()) {
    return fmt::format("static_cast<{}>({})", value_type(type), add(Halide::cast<std::int64_t>(constant)));
  }
  if (type.bits() == 64) return fmt::format("bits_as<double>({})", add(Halide::reinterpret<std::int64_t>(constant)));
  const Expr bits = Halide::reinterpret<std::uint32_t>(Halide::cast<float>(constant));
  return fmt::format("bits_as<float>(static_cast<u32>({}))", add(Halide::cast<std::int64_t>(bits)));
}

std::string Scalars::coordinate(const Region& region, int variable, const std::string& index) {
  const int own_axis = axis::of(variable);
  std::string rest = index;
  for (int level = own_axis; level < axis::variable(own_axis, region.levels(own_axis) - 1) && level <= variable;
       level += axis::count) {
    const std::string quotient = fmt::format("divide({}, {})", rest, add(reciprocal_of(region.extent[level])));
    rest = level < variable ? quotient : fmt::format("({} - {} * {})", rest, quotient, read(region.extent[level]));
  }
  return ir::is_const_zero(region.min[variable]) ? rest : read(region.min[variable]) + " + " + rest;
}

std::string Scalars::address(const BufferAccess& access, Translator& translator) {
  const std::vector<Expr>& indices = access.call().args;
  std::vector<std::string> terms = {"0"};
  for (int d = 0; d < std::ssize(indices); ++d)
    terms.push_back(fmt::format("{} * {}", translator.translate(indices[d]), add(access.stride(d))));
  return fmt::format("{} + ({}) * {}", add(access.address_of(std::vector<Expr>(indices.size(), 0))),
                     fmt::join(terms, " + "), access.call().type.bytes());
}

std::string Scalars::gather(const BufferAccess& access, Translator& translator) {
  const bool is_uniform = std::ranges::none_of(std::array{axis::row, axis::depth},
                                               [&](int axis) { return moves_along(&access.call(), axis); });
  return fmt::format("widen({}<{}>({}, 0))", is_uniform ? "uniform_element" : "element",
                     stored_type(access.call().type), address(access, translator));
}

std::string Scalars::add(const Expr& word) {
  if (const auto known = ir::as_const_int(ir::simplify(word)))
    return fmt::format("i64({:#x}ULL)", static_cast<std::uint64_t>(*known));
  const auto index =
      std::ranges::find_if(words_, [&](const Expr& known) { return ir::graph_equal(known, word); }) - words_.begin();
  if (index == std::ssize(words_)) words_.push_back(word);
  return fmt::format("args.scalars[{}]", reserved_ + index);
}

}  // namespace weft::tensor_core
