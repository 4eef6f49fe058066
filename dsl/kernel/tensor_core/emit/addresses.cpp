#include "dsl/kernel/tensor_core/emit/addresses.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/tensor_core/match/gathering.h"

namespace weft::tensor_core {
namespace {

const char* name_of(Load load) { return load == Load::view ? "view" : load == Load::chunks ? "chunks" : "elements"; }

/// The body of a CUDA function that has the parameters `args` and `batch`, and perhaps `index` along one axis.
class FunctionBody {
 public:
  FunctionBody(const FusedProduct& fusion, Region region, Scalars& scalars)
      : region_(std::move(region)),
        scalars_(scalars),
        translator_([this](const Expr& leaf) { return read(leaf); }, /*fast_math=*/false, fusion.settings.span()) {}

  /// The CUDA for variables that stand for the values of other functions.
  std::map<std::string, std::string> known;

  /// The host computes each integer that is the same for the whole launch.
  std::string translate(const Expr& expr) {
    const Expr left = Replacer([&](const Expr& part) -> Expr {
                        if (ir::is_const(part) || part.type().is_float() || !is_hoistable(part)) return {};
                        const std::string text = scalars_.read(part);
                        known[text] = text;
                        return ir::Variable::make(part.type(), text);
                      }).mutate(expr);
    return translator_.translate(left);
  }

  std::string statements() const {
    std::string text;
    for (const std::string& line : translator_.lines()) text += "    " + line + "\n";
    return text;
  }

 private:
  bool is_hoistable(const Expr& expr) const {
    bool is_known = false;
    for_each_node<ir::Variable>(expr,
                                [&](const ir::Variable* variable) { is_known |= known.contains(variable->name); });
    return !is_known && is_launch_constant(expr);
  }

  std::string read(const Expr& leaf) {
    if (as_load(leaf)) return scalars_.gather(BufferAccess(leaf), translator_);
    if (const auto variable = as_variable(leaf)) {
      const int own_axis = axis::of(*variable);
      return scalars_.coordinate(
          region_, *variable,
          axis::is_batch(own_axis) ? fmt::format("batch[{}]", own_axis - axis::first_batch) : "index");
    }
    const auto found = known.find(leaf.as<ir::Variable>()->name);
    return found == known.end() ? scalars_.read(leaf) : found->second;
  }

  const Region region_;
  Scalars& scalars_;
  Translator translator_;
};

/// The values that depend on only one of an operand's two axes, as a struct and the function that fills it.
class Half {
 public:
  Half(std::string type, std::string name) : type_(std::move(type)), name_(std::move(name)) {}

  /// Returns a variable that stands for the value in `user`.
  Expr field_for(const Expr& value, FunctionBody& user) {
    const auto index = std::ranges::find_if(values_, [&](const Expr& known) { return ir::graph_equal(known, value); }) -
                       values_.begin();
    if (index == std::ssize(values_)) values_.push_back(value);
    const std::string field = fmt::format("{}.value_{}", name_, index);
    user.known[field] = field;
    return ir::Variable::make(value.type(), field);
  }

  bool reads_data() const {
    return std::ranges::any_of(values_, [](const Expr& value) { return weft::reads_data(value); });
  }

  std::string source(FunctionBody body) const {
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

 private:
  std::string type_, name_;
  std::vector<Expr> values_;
};

/// An element's address, with the terms that depend on only one axis added up first.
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

}  // namespace

std::string address_name(std::size_t operand, Load load) { return fmt::format("Operand{}_{}", operand, name_of(load)); }

std::string translate_matrix(const FusedProduct& fusion, std::size_t operand, Scalars& scalars) {
  const BufferAccess& access = fusion.operands[operand];
  const std::optional<BufferAccess::Choice> choice = access.choice();
  if (!choice) return fmt::format("using {} = PlainMatrix;\n\n", address_name(operand, Load::view));
  FunctionBody body(fusion, fusion.region, scalars);
  const std::string chosen =
      body.translate(access.call().args[choice->dimension] - Halide::cast<int>(access.min(choice->dimension)));
  return fmt::format(R"(struct {} : PlainMatrix {{  // {}
  static constexpr bool is_chosen = true;

  static __forceinline__ Corner choose(const Arguments& args, Corner corner) {{
    const int (&batch)[2] = corner.batch;
{}    corner.batch[{}] = {};
    return corner;
  }}
}};

)",
                     address_name(operand, Load::view), comment(access.call().name), body.statements(),
                     choice->axis - axis::first_batch, chosen);
}

std::string translate_address(const FusedProduct& fusion, std::size_t operand, const BufferAccess& access, Load load,
                              Scalars& scalars) {
  const int side = FusedProduct::side_of(operand);
  const Region region = fusion.region_of(operand);
  const bool has_short_runs = region.levels(axis::depth) > 1 && ir::can_prove(region.extent[axis::depth] <= 16);
  FunctionBody body(fusion, region, scalars);
  Half line("Line", "line"), step("Step", "step");
  Replacer take_halves([&](const Expr& part) -> Expr {
    if (is_launch_constant(part)) return part;
    if (!moves_along(part, axis::depth)) return line.field_for(part, body);
    return moves_along(part, side) ? Expr() : step.field_for(part, body);
  });
  const std::string address = body.translate(take_halves.mutate(address_in_halves(access, side)));
  const std::string exists = body.translate(take_halves.mutate(access.exists()));
  return fmt::format(R"(struct {} {{  // {}
  static constexpr Load load = Load::{};
  static constexpr bool is_chosen = false, may_repeat = {};
{}{}
  static __forceinline__ Source locate(const Arguments& args, const Line& line, const Step& step) {{
{}    return {{static_cast<u64>({}), {}}};
  }}
}};

)",
                     address_name(operand, load), comment(access.call().name), name_of(load),
                     line.reads_data() || has_short_runs, line.source({fusion, region, scalars}),
                     step.source({fusion, region, scalars}), body.statements(), address, exists);
}

}  // namespace weft::tensor_core
