#include "dsl/tools/export/write_loops.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/apply/enumerations.h"
#include "dsl/kernel/schedule/term.h"

namespace weft {
namespace {

using Halide::Partition;
using Halide::TailStrategy;
using ir::ForType;

/// Writes one definition: a stage, or a specialization of one.
class LoopWriter {
 public:
  LoopWriter(Draft& draft, const ir::Function& func, const ir::Definition& definition, Term subject, bool is_factored)
      : draft_(draft), func_(func), definition_(definition), subject_(std::move(subject)), is_factored_(is_factored) {}

  void write() {
    // A specialization starts as a copy of its parent, so it is made while the parent has no directive.
    if (!write_specializations()) return;
    if (definition_.schedule().atomic() && !definition_.is_init()) draft_.add(subject_, "atomic");
    start_loops();
    for (std::size_t i = 0; i < splits().size(); ++i) {
      if (i + 1 < splits().size() && (write_single_thread(i) || write_tile(i))) {
        ++i;
      } else {
        write_split(i);
      }
    }
    write_order();
    write_types();
    write_partitions();
    for (const ir::PrefetchDirective& prefetch : definition_.schedule().prefetches()) write_prefetch(prefetch);
  }

 private:
  const std::vector<ir::Split>& splits() const { return definition_.schedule().splits(); }
  const std::vector<ir::Dim>& dims() const { return definition_.schedule().dims(); }

  /// Returns false if a specialization always applies, so that the definition's own loops never run.
  bool write_specializations() {
    bool is_whole = true;
    for (const ir::Specialization& branch : definition_.specializations()) {
      if (!branch.failure_message.empty()) {
        if (is_whole) draft_.add(subject_, "specialize_fail", {string_term(branch.failure_message)});
        continue;
      }
      const Expr condition = ir::simplify(branch.condition);
      if (ir::is_const_zero(condition)) continue;
      if (ir::is_const_one(condition)) {
        LoopWriter(draft_, func_, branch.definition, subject_, is_factored_).write();
        return false;
      }
      is_whole &= draft_.attempt("a specialization of " + to_string(subject_), [&] {
        const Term made = draft_.make(subject_, "specialize", {draft_.expr(branch.condition)},
                                      draft_.func(func_.name()).text + "_case");
        LoopWriter(draft_, func_, branch.definition, made, is_factored_).write();
      });
    }
    return true;
  }

  void start_loops() {
    for (const ir::ReductionVariable& rvar : definition_.schedule().rvars()) loops_.push_back(rvar.var);
    for (int d = 0; d < func_.dimensions(); ++d) {
      const auto* var = definition_.args()[d].as<ir::Variable>();
      if (var && var->name == func_.args()[d]) loops_.push_back(var->name);
    }
    loops_.emplace_back(outermost_name);
  }

  Term name(const std::string& loop, const std::string& wanted = "v") {
    return implied_.contains(loop) ? name_term(implied_.at(loop)) : draft_.var(loop, wanted);
  }

  void replace(const std::string& loop, const std::vector<std::string>& parts) {
    auto at = std::ranges::find(loops_, loop);
    if (at != loops_.end()) at = loops_.erase(at);
    loops_.insert(at, parts.begin(), parts.end());
  }

  std::optional<ForType> final_type(const std::string& loop) const {
    const auto found = std::ranges::find(dims(), loop, &ir::Dim::var);
    return found == dims().end() ? std::nullopt : std::optional(found->for_type);
  }

  /// What the fast variant does for this split if no strategy is named.
  TailStrategy default_tail(std::size_t index) const {
    if (!definition_.is_init()) return TailStrategy::GuardWithIf;
    ir::Definition trial = definition_.get_copy();
    trial.schedule().splits().resize(index);
    trial.schedule().dims() = {
        {splits()[index].old_var, ForType::Serial, Halide::DeviceAPI::None, ir::DimType::PureVar}};
    const Halide::Var loop(leaf_name(splits()[index].old_var));
    Halide::Stage(func_, trial, 0).split(loop, loop, Halide::Var(), splits()[index].factor);
    return trial.schedule().splits().back().tail;
  }

  bool names_tail(std::size_t index) {
    const TailStrategy tail = splits()[index].tail;
    if (tail == default_tail(index)) return false;
    draft_.limits_sizes |= tail != TailStrategy::GuardWithIf && tail != TailStrategy::Predicate;
    return true;
  }

  /// If a form such as `vectorize(x, 8)` makes this split, returns its directive and the suffix of the inner loop's
  /// name.
  std::optional<std::pair<const char*, const char*>> shorthand(const ir::Split& split) const {
    const std::string inner = leaf_name(split.inner);
    const bool unnamed = leaf_name(split.outer) == leaf_name(split.old_var) && is_generated_var(inner);
    if (!unnamed || draft_.placed_at.contains(inner) || leaf_name(split.old_var) == outermost_name) return std::nullopt;
    if (final_type(split.inner) == ForType::Vectorized) return {{"vectorize", "vector"}};
    if (final_type(split.inner) == ForType::Unrolled) return {{"unroll", "unroll"}};
    if (final_type(split.inner) && final_type(split.outer) == ForType::Parallel) return {{"parallel", "task"}};
    return std::nullopt;
  }

  /// Writes `gpu_single_thread` if it makes this split and the next, and returns whether it did.
  bool write_single_thread(std::size_t index) {
    for (const auto& [i, type] : {std::pair{index, ForType::GPUThread}, {index + 1, ForType::GPUBlock}}) {
      const ir::Split& split = splits()[i];
      if (leaf_name(split.old_var) != outermost_name || final_type(split.inner) != type ||
          !ir::is_const_one(split.factor) || draft_.placed_at.contains(leaf_name(split.inner))) {
        return false;
      }
    }
    draft_.add(subject_, "gpu_single_thread");
    for (const auto& [i, role] : {std::pair{index, "outermost_thread"}, {index + 1, "outermost_block"}}) {
      implied_[splits()[i].inner] = role;
      marked_.insert(splits()[i].inner);
      replace(splits()[i].old_var, {splits()[i].inner, splits()[i].outer});
    }
    return true;
  }

  /// The place in the final order of a loop, or of the first loop that is split from it.
  std::ptrdiff_t place_of(const std::string& loop) const {
    return std::ranges::find_if(dims(), [&](const ir::Dim& dim) { return (dim.var + ".").starts_with(loop + "."); }) -
           dims().begin();
  }

  /// Writes `tile` if it makes this split and the next, and returns whether it did.
  bool write_tile(std::size_t index) {
    const ir::Split& x = splits()[index];
    const ir::Split& y = splits()[index + 1];
    for (const ir::Split* split : {&x, &y}) {
      if (split->split_type != ir::Split::SplitVar || split->exact || shorthand(*split) ||
          !std::ranges::count(loops_, split->old_var))
        return false;
    }
    const std::vector<std::string> order = {x.inner, y.inner, x.outer, y.outer};
    if (x.tail != y.tail || place_of(y.outer) == std::ssize(dims()) ||
        !std::ranges::is_sorted(order, {}, [&](const std::string& loop) { return place_of(loop); })) {
      return false;
    }
    const Term old_x = name(x.old_var), old_y = name(y.old_var);
    const Term outer_x = name(x.outer, old_x.text + "_outer"), outer_y = name(y.outer, old_y.text + "_outer");
    std::vector<Term> arguments = {old_x, old_y};
    if (outer_x != old_x || outer_y != old_y) arguments.insert(arguments.end(), {outer_x, outer_y});
    arguments.insert(arguments.end(), {name(x.inner, old_x.text + "_inner"), name(y.inner, old_y.text + "_inner"),
                                       draft_.expr(x.factor), draft_.expr(y.factor)});
    if (names_tail(index) || names_tail(index + 1)) arguments.push_back(enumerator(tail_strategies, x.tail));
    draft_.add(subject_, "tile", arguments);
    replace(x.old_var, {x.inner, x.outer});
    replace(y.old_var, {y.inner, y.outer});
    auto next = order.begin();
    for (std::string& loop : loops_) {
      if (std::ranges::count(order, loop) > 0) loop = *next++;
    }
    return true;
  }

  void write_split(std::size_t index) {
    const ir::Split& split = splits()[index];
    if (split.split_type == ir::Split::FuseVars) {
      const Term inner = name(split.inner), outer = name(split.outer);
      draft_.add(subject_, "fuse", {inner, outer, name(split.old_var, inner.text + "_" + outer.text)});
      std::erase(loops_, split.outer);
      return replace(split.inner, {split.old_var});
    }
    const Term old = name(split.old_var);
    if (split.split_type == ir::Split::RenameVar) {
      draft_.add(subject_, "rename", {old, name(split.outer, old.text + "_renamed")});
      return replace(split.old_var, {split.outer});
    }
    std::vector<Term> arguments = {old};
    const auto short_form = shorthand(split);
    if (short_form) {
      std::set<std::string> taken;
      for (const std::string& loop : loops_) taken.insert(name(loop).text);
      implied_[split.inner] = claim_name(identifier(old.text) + "_" + short_form->second, taken);
      marked_.insert(short_form->first == std::string("parallel") ? split.outer : split.inner);
    } else {
      arguments.insert(arguments.end(),
                       {name(split.outer, old.text + "_outer"), name(split.inner, old.text + "_inner")});
    }
    arguments.push_back(draft_.expr(split.factor));
    if (names_tail(index)) arguments.push_back(enumerator(tail_strategies, split.tail));
    draft_.add(subject_, short_form ? short_form->first : "split", arguments);
    replace(split.old_var, {split.inner, split.outer});
  }

  void write_order() {
    if (!is_factored_ && std::ranges::equal(loops_, dims(), {}, {}, &ir::Dim::var)) return;
    std::vector<Term> order;
    for (const ir::Dim& loop : dims()) order.push_back(name(loop.var));
    order.pop_back();  // Var::outermost()
    if (order.size() > 1) draft_.add(subject_, "reorder", order);
  }

  void write_types() {
    static const std::map<ForType, const char*> directives = {
        {ForType::Parallel, "parallel"},   {ForType::Vectorized, "vectorize"},  {ForType::Unrolled, "unroll"},
        {ForType::GPUBlock, "gpu_blocks"}, {ForType::GPUThread, "gpu_threads"}, {ForType::GPULane, "gpu_lanes"}};
    std::optional<ForType> last;
    for (const ir::Dim& loop : dims()) {
      if (!directives.contains(loop.for_type) || marked_.contains(loop.var)) continue;
      const bool takes_several = loop.for_type == ForType::GPUBlock || loop.for_type == ForType::GPUThread;
      if (takes_several && last == loop.for_type && draft_.schedule.directives.back().arguments.size() < 3) {
        draft_.schedule.directives.back().arguments.push_back(name(loop.var));
      } else {
        draft_.add(subject_, directives.at(loop.for_type), {name(loop.var)});
      }
      last = loop.for_type;
    }
  }

  void write_partitions() {
    for (const auto& [policy, directive] :
         {std::pair{Partition::Never, "never_partition"}, {Partition::Always, "always_partition"}}) {
      std::vector<Term> loops;
      for (const ir::Dim& loop : dims()) {
        if (loop.partition_policy == policy) loops.push_back(name(loop.var));
      }
      if (loops.size() == dims().size()) {
        draft_.add(subject_, fmt::format("{}_all", directive));
      } else if (!loops.empty()) {
        draft_.add(subject_, directive, loops);
      }
    }
  }

  void write_prefetch(const ir::PrefetchDirective& prefetch) {
    if (!prefetch.param.defined() && !draft_.knows(prefetch.name)) return;
    draft_.attempt("a prefetch in " + to_string(subject_), [&] {
      draft_.add(
          subject_, "prefetch",
          {prefetch.param.defined() ? draft_.buffer(prefetch.name) : draft_.func(prefetch.name), name(prefetch.at),
           name(prefetch.from), draft_.expr(prefetch.offset), enumerator(prefetch_strategies, prefetch.strategy)});
    });
  }

  Draft& draft_;
  const ir::Function& func_;
  const ir::Definition& definition_;
  const Term subject_;
  const bool is_factored_;
  std::vector<std::string> loops_;              ///< As the directives so far leave them, innermost first.
  std::map<std::string, std::string> implied_;  ///< The names of the loops that the short forms make.
  std::set<std::string> marked_;                ///< The loops whose type a short form has set already.
};

}  // namespace

void write_loops(Draft& draft, const ir::Function& func, int stage, bool is_factored) {
  const Term subject = draft.stage(func.name(), stage);
  const ir::Definition definition = stages_of(func)[stage];
  draft.attempt("the loops of " + to_string(subject),
                [&] { LoopWriter(draft, func, definition, subject, is_factored).write(); });
}

}  // namespace weft
