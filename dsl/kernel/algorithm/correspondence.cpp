#include "dsl/kernel/algorithm/correspondence.h"

#include <algorithm>

#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/algorithm/reduction_order.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using RVars = std::vector<ir::ReductionVariable>;

/// Returns the intermediate Func that an update merges, if rfactor made that update.
std::optional<ir::Function> partial_of(const ir::Function& func, const ir::Definition& stage) {
  const std::vector<ir::Function> called = callees(stage, func.name());
  const bool made = called.size() == 1 && called[0].name().find("_intm") != std::string::npos &&
                    called[0].updates().size() == 1 && called[0].dimensions() >= func.dimensions();
  return made && !stage.is_init() ? std::optional(called[0]) : std::nullopt;
}

std::string suffix_of(const std::string& rvar) { return rvar.substr(std::min(rvar.rfind('$'), rvar.size())); }

bool same(const Expr& a, const Expr& b) { return ir::equal(ir::simplify(a), ir::simplify(b)) || ir::can_prove(a == b); }

/// Halide does not record the splits before an rfactor, so this recovers them from the extents and indices.
class SplitFinder {
 public:
  explicit SplitFinder(const Factoring& factoring) : partial_(factoring.partial.updates()[0]) {
    left_ = factoring.func.updates()[factoring.update].schedule().rvars();
    const int pure = factoring.func.dimensions();
    for (int i = 0; i < std::ssize(left_) && pure + i < factoring.partial.dimensions(); ++i) {
      index_names_[left_[i].var] = factoring.partial.args()[pure + i];
    }
    std::ranges::copy(partial_.schedule().rvars(), std::back_inserter(left_));
  }

  bool is_done() const { return left_.empty(); }

  /// The new name of an RVar that was not split.
  std::optional<std::string> take_whole(const ir::ReductionVariable& rvar) {
    const auto found = std::ranges::find_if(left_, [&](const ir::ReductionVariable& other) {
      return suffix_of(other.var) == suffix_of(rvar.var) && same(other.min, rvar.min) &&
             same(other.extent, rvar.extent);
    });
    if (found == left_.end()) return std::nullopt;
    std::string name = found->var;
    left_.erase(found);
    return name;
  }

  std::optional<Factoring::Split> take_split(const ir::ReductionVariable& rvar) {
    for (const ir::ReductionVariable& outer : left_) {
      for (const ir::ReductionVariable& inner : left_) {
        if (&outer == &inner || !same(outer.extent, (rvar.extent + inner.extent - 1) / inner.extent)) continue;
        if (!are_added(outer.var, inner.var, inner.extent)) continue;
        Factoring::Split split{rvar.var, outer.var, inner.var, inner.extent};
        std::erase_if(left_, [&](const auto& other) { return other.var == split.outer || other.var == split.inner; });
        return split;
      }
    }
    return std::nullopt;
  }

  /// Whether rfactor preserved only the outermost RVar of the RDom, or the outer half of a single split of that RVar.
  bool keeps_outermost() const {
    if (index_names_.size() != 1) return false;
    RVars inner = partial_.schedule().rvars();
    if (!inner.empty() && are_added(left_[0].var, inner.back().var, inner.back().extent)) inner.pop_back();
    const std::string_view axes = "xyzw";
    return inner.size() < axes.size() && std::ranges::equal(
                                             inner, axes.substr(0, inner.size()),
                                             [](const ir::ReductionVariable& rvar, char axis) {
                                               return suffix_of(rvar.var) == std::string{'$', axis};
                                             });
  }

 private:
  /// Whether some index has `outer * factor + inner`.
  bool are_added(const std::string& outer, const std::string& inner, const Expr& factor) const {
    const auto index = [&](const std::string& rvar) {
      return index_names_.contains(rvar) ? index_names_.at(rvar) : rvar;
    };
    bool found = false;
    for (const auto* parts : {&partial_.values(), &partial_.args()}) {
      for (const Expr& part : *parts) {
        const Expr unfolded = ir::substitute_in_all_lets(part);
        for_each_node<ir::Add>(*unfolded.get(), [&](const ir::Add* add) {
          const auto* variable = add->b.as<ir::Variable>();
          if (!variable || variable->name != index(inner)) return;
          for_each_node<ir::Mul>(*add->a.get(), [&](const ir::Mul* mul) {
            const auto* step = mul->a.as<ir::Variable>();
            found |= step && step->name == index(outer) && same(mul->b, factor);
          });
        });
      }
    }
    return found;
  }

  ir::Definition partial_;
  RVars left_;
  std::map<std::string, std::string> index_names_;  ///< The intermediate's Var for each preserved RVar.
};

class FuncMatcher {
 public:
  explicit FuncMatcher(bool by_calls) : by_calls_(by_calls) {}

  Correspondence result;

  bool match(const ir::Function& func, const ir::Function& model) {
    const auto [entry, is_new] = result.names.funcs.try_emplace(func.name(), model.name());
    if (!is_new) return entry->second == model.name();
    const std::vector<ir::Definition> stages = stages_of(func);
    const std::vector<ir::Definition> models = stages_of(model);
    if (func.dimensions() != model.dimensions() || stages.size() != models.size()) return false;
    for (int d = 0; d < func.dimensions(); ++d) result.names.vars.emplace(func.args()[d], model.args()[d]);
    for (int i = 0; i < std::ssize(stages); ++i) {
      const RVars& rvars = models[i].schedule().rvars();
      const std::optional<ir::Function> partial =
          partial_of(model, models[i]) ? std::nullopt : partial_of(func, stages[i]);
      if (partial ? !match_factored({func, i - 1, *partial}, rvars) : !match(stages[i].schedule().rvars(), rvars))
        return false;
      const auto called = partial ? callees(partial->updates()[0], partial->name()) : callees(stages[i], func.name());
      if (!match(called, callees(models[i], model.name()))) return false;
    }
    return !func.has_extern_definition() || match(callees(func), callees(model));
  }

  bool match(const std::vector<ir::Function>& funcs, const std::vector<ir::Function>& models) {
    return !by_calls_ || std::ranges::equal(funcs, models, [&](const auto& a, const auto& b) { return match(a, b); });
  }

 private:
  bool match(const RVars& rvars, const RVars& models) {
    if (rvars.size() != models.size()) return false;
    for (std::size_t i = 0; i < rvars.size(); ++i) result.names.vars.emplace(rvars[i].var, models[i].var);
    return true;
  }

  bool match_factored(Factoring factoring, const RVars& models) {
    SplitFinder finder(factoring);
    for (const ir::ReductionVariable& rvar : models) {
      if (const std::optional<Factoring::Split> split = finder.take_split(rvar)) {
        factoring.splits.push_back(*split);
        factoring.rvars.insert(factoring.rvars.end(), {split->inner, split->outer});
      } else if (const std::optional<std::string> whole = finder.take_whole(rvar)) {
        result.names.vars.emplace(*whole, rvar.var);
        factoring.rvars.push_back(*whole);
      } else {
        return false;
      }
    }
    result.factorings.push_back(std::move(factoring));
    return finder.is_done();
  }

  bool by_calls_;
};

}  // namespace

void check_factorings(const FuncGraph& algorithm) {
  for (const ir::Function& func : algorithm.funcs) {
    for (int i = 0; i < std::ssize(func.updates()); ++i) {
      const ir::Definition& merge = func.updates()[i];
      const std::optional<ir::Function> partial = partial_of(func, merge);
      if (!partial || merge.schedule().rvars().empty()) continue;
      const ReductionLaws laws = std::max(laws_of(func, merge), laws_of(*partial, partial->updates()[0]));
      if (laws == ReductionLaws::commutative) continue;
      if (laws == ReductionLaws::associative && SplitFinder({func, i, *partial}).keeps_outermost()) continue;
      throw Error(
          Error::bad_generator,
          fmt::format("the generator calls rfactor on {}.update({}), whose result may depend on the order of its steps",
                      stem_of(func.name()), i),
          "remove that rfactor, since a schedule may not change the answer");
    }
  }
}

std::optional<Correspondence> correspond(const FuncGraph& scheduled, const FuncGraph& algorithm) {
  FuncMatcher matcher(/*by_calls=*/true);
  return matcher.match(scheduled.outputs, algorithm.outputs) ? std::optional(matcher.result) : std::nullopt;
}

std::optional<Correspondence> correspond_by_name(const FuncGraph& scheduled, const FuncGraph& algorithm) {
  FuncMatcher matcher(/*by_calls=*/false);
  for (const ir::Function& model : algorithm.funcs) {
    if (!matcher.match(*scheduled.find(model.name()), model)) return std::nullopt;
  }
  return matcher.result;
}

}  // namespace weft
