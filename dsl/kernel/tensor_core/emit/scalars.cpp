#include "dsl/kernel/tensor_core/emit/scalars.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace weft::tensor_core {

std::string Scalars::read(const Expr& parameter) {
  const Halide::Type type = parameter.type();
  if (!type.is_float()) {
    return fmt::format("static_cast<{}>({})", value_type(type), add(Halide::cast<std::int64_t>(parameter)));
  }
  if (type.bits() == 64) return fmt::format("bits_as<double>({})", add(Halide::reinterpret<std::int64_t>(parameter)));
  const Expr bits = Halide::reinterpret<std::uint32_t>(Halide::cast<float>(parameter));
  return fmt::format("bits_as<float>(static_cast<u32>({}))", add(Halide::cast<std::int64_t>(bits)));
}

std::string Scalars::gather(const BufferAccess& access, Translator& translator) {
  const std::vector<Expr> layout = access.layout();
  std::vector<std::string> terms;
  for (std::size_t d = 0; d < access.call().args.size(); ++d) {
    const std::string index = translator.translate(access.call().args[d]);
    terms.push_back(fmt::format("{} * {}", index, add(layout[d + 1])));
  }
  if (terms.empty()) terms = {"0"};
  const bool is_uniform = std::ranges::none_of(std::array{axis::row, axis::depth},
                                               [&](int axis) { return moves_along(&access.call(), axis); });
  return fmt::format("widen({}<{}>({}, {}))", is_uniform ? "uniform_element" : "element",
                     stored_type(access.call().type), add(layout[0]), fmt::join(terms, " + "));
}

std::string Scalars::add(const Expr& word) {
  const auto index =
      std::ranges::find_if(words_, [&](const Expr& known) { return ir::graph_equal(known, word); }) - words_.begin();
  if (index == std::ssize(words_)) words_.push_back(word);
  return fmt::format("args.scalars[{}]", reserved_ + index);
}

}  // namespace weft::tensor_core
