#include "dsl/kernel/tensor_core/match/runs.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/tensor_core/match/gathering.h"

namespace weft::tensor_core {
namespace {

constexpr int widest_load = 16;

/// An index as `rest + offset`, where `rest` is a multiple of `modulus`, or is zero if that is.
struct Offset {
  explicit Offset(const Expr& index) {
    const ir::ModulusRemainder whole = ir::modulus_remainder(index);
    for (const Expr& term : terms_of(index)) offset += ir::as_const_int(ir::simplify(term)).value_or(0);
    rest = ir::simplify(index - static_cast<int>(offset));
    modulus = std::gcd(whole.modulus, whole.remainder - offset);
  }

  Expr rest;
  std::int64_t offset = 0, modulus = 0;
};

class RunFinder {
 public:
  RunFinder(const FusedProduct& fusion, bool joins_loads) : fusion_(fusion), joins_loads_(joins_loads) {}

  std::optional<Runs> find() && {
    const Region& region = fusion_.region;
    for (int level = 0; level + 1 < region.levels(axis::depth); ++level) {
      if (!ir::is_positive_const(ir::simplify(region.extent[axis::variable(axis::depth, level)]))) return std::nullopt;
    }
    runs_.are_whole = region.size(axis::depth) % run_length == 0;
    runs_.are_aligned = ir::const_true();
    runs_.are_dense = joins_loads_;
    for (std::size_t operand = 1; operand < fusion_.operands.size(); ++operand) {
      std::vector<Expr>& values = runs_.values.emplace_back();
      for (int i = 0; i < run_length; ++i) values.push_back(value_at(fusion_.operands[operand].value(), i));
    }
    rewrite_loads([&](const Expr& load) {
      const Offset place = offset_of(load);
      lines_[with_innermost(load, place.rest)].emplace(place.offset, Expr());
      return load;
    });
    for (auto& [line, elements] : lines_) cut_in_pieces(line, elements);
    rewrite_loads([&](const Expr& load) {
      const Offset place = offset_of(load);
      return lines_.at(with_innermost(load, place.rest)).at(place.offset);
    });
    return std::move(runs_);
  }

 private:
  Expr value_at(const Expr& value, int place) {
    const Region& region = fusion_.region;
    Point point;
    Expr rest = axis_variable(axis::depth) * run_length + place;
    for (int level = 0; level < region.levels(axis::depth); ++level) {
      const int variable = axis::variable(axis::depth, level);
      const Expr extent = ir::simplify(region.extent[variable]);
      point[variable] = region.min[variable] + (level + 1 == region.levels(axis::depth) ? rest : rest % extent);
      rest /= extent;
    }
    return Rewriter([&](const Expr& part) { return fold(part); }).mutate(at_point(value, point));
  }

  /// Simplifies what depends only on coordinates. Halide's simplifier is not trusted with data.
  Expr fold(const Expr& expr) {
    if (const auto* choice = expr.as<ir::Select>(); choice && ir::is_const(choice->condition))
      return ir::is_const_one(choice->condition) ? choice->true_value : choice->false_value;
    if (expr.type().is_float() || expr.as<ir::Variable>() || reads_data(expr)) return {};
    if (const auto* div = expr.as<ir::Div>()) return divided(div);
    if (const auto* mod = expr.as<ir::Mod>()) return divided(mod);
    return ir::simplify(expr);
  }

  /// Takes out of a quotient or a remainder the part of an offset that cannot carry.
  template <class Node>
  Expr divided(const Node* node) {
    if (node->type != Halide::Int(32) || !moves_along(node->a, axis::depth) || !is_launch_constant(node->b))
      return ir::simplify(node);
    const Offset place(node->a);
    const std::int64_t step = std::gcd(place.modulus, ir::as_const_int(node->b).value_or(run_length));
    if (!ir::is_const(node->b) && divisors_.insert(node->b * static_cast<int>(step)).second)
      runs_.are_whole = runs_.are_whole && node->b > 0 && node->b % static_cast<int>(step) == 0;
    if (step == 0 || ir::is_negative_const(node->b)) return ir::simplify(node);
    const auto within = static_cast<int>(ir::mod_imp(place.offset, step));
    const Expr aligned = Node::make(ir::simplify(node->a - within), node->b);
    return ir::simplify(std::is_same_v<Node, ir::Mod> ? aligned + within : aligned);
  }

  /// Visits the loads that change from run to run, and whose addresses need no other load that does.
  void rewrite_loads(const std::function<Expr(const Expr&)>& rewrite) {
    Replacer replacer([&](const Expr& part) -> Expr {
      if (!as_load(part) || !moves_along(part, axis::depth) || part.type().bits() > 32 || part.type().is_bool() ||
          BufferAccess(part).is_indirect_along(axis::depth)) {
        return {};
      }
      return rewrite(part);
    });
    for (std::vector<Expr>& values : runs_.values) {
      for (Expr& value : values) value = replacer.mutate(value);
    }
  }

  static Offset offset_of(const Expr& load) {
    return Offset(as_load(load)->args[BufferAccess(load).storage_order()[0]]);
  }

  static Expr with_innermost(const Expr& load, const Expr& index) {
    const ir::Call& call = *as_load(load);
    std::vector<Expr> indices = call.args;
    indices[BufferAccess(load).storage_order()[0]] = index;
    return ir::Call::make(call.type, call.name, indices, call.call_type, call.func, call.value_index, call.image,
                          call.param);
  }

  /// A piece has only elements that the run reads, so it lies inside the buffer.
  void cut_in_pieces(const Expr& line, std::map<std::int64_t, Expr>& elements) {
    const Halide::Type type = line.type();
    const Offset start = offset_of(line);
    int widest = 1;
    for (auto next = elements.begin(); next != elements.end();) {
      const std::int64_t first = next->first;
      const auto has_all = [&](int count) { return std::distance(next, elements.lower_bound(first + count)) == count; };
      int count = joins_loads_ ? std::gcd(std::gcd(start.modulus, first), widest_load / type.bytes()) : 1;
      while (!has_all(count)) count /= 2;
      runs_.pieces.push_back(
          {BufferAccess(with_innermost(line, start.rest + static_cast<int>(first))), count * type.bytes()});
      for (int bit = 0; bit < count * type.bits(); bit += type.bits(), ++next) {
        const Expr bits = Halide::cast(Halide::UInt(type.bits()), fetched_word(runs_.words + bit / 32) >> (bit % 32));
        next->second = type.is_float() ? Halide::reinterpret(type, bits) : Halide::cast(type, bits);
      }
      runs_.words += (count * type.bytes() + 3) / 4;
      widest = std::max(widest, count);
    }
    if (joins_loads_) require_alignment(BufferAccess(line), widest);
  }

  void require_alignment(const BufferAccess& line, int elements) {
    const int innermost = line.storage_order()[0];
    std::vector<Expr> origin = line.call().args;
    Expr& aligned = runs_.are_aligned;
    for (int d = 0; d < std::ssize(origin); ++d) {
      if (is_launch_constant(origin[d])) continue;
      origin[d] = 0;
      if (d != innermost) aligned = aligned && line.stride(d) % elements == 0;
    }
    aligned =
        aligned && line.stride(innermost) == 1 && line.address_of(origin) % (elements * line.call().type.bytes()) == 0;
  }

  const FusedProduct& fusion_;
  const bool joins_loads_;
  Runs runs_;
  /// The elements that a run reads of each line of a buffer, by their offsets, with the Exprs that unpack them.
  std::map<Expr, std::map<std::int64_t, Expr>, ir::IRGraphDeepCompare> lines_;
  std::set<Expr, ir::IRGraphDeepCompare> divisors_;  ///< Those on which a condition has been put.
};

}  // namespace

std::optional<Runs> find_runs(const FusedProduct& fusion, bool joins_loads) {
  return RunFinder(fusion, joins_loads).find();
}

}  // namespace weft::tensor_core
