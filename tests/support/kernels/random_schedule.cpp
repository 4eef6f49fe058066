#include "tests/support/kernels/random_schedule.h"

#include <fmt/format.h>
#include <weft/describe.h>

#include <algorithm>
#include <map>
#include <random>
#include <ranges>
#include <vector>

namespace weft::test {
namespace {

using Names = std::vector<std::string>;

struct Loop {
  enum class Type { serial, parallel, vector, unrolled, block, thread };
  std::string func;
  std::string name;
  bool reduces = false;
  int extent = 0;  ///< 0 if it is not a constant.
  Type type = Type::serial;
};
using Loops = std::vector<Loop>;

struct Stage {
  std::string subject;
  Loops loops;  ///< The innermost first.
  bool is_update = false;
};

/// Follows enough of the loop nest to choose directives that are likely to be legal.
class Scheduler {
 public:
  Scheduler(const Algorithm& algorithm, const Target& target, std::uint64_t seed)
      : random_(seed),
        funcs_(describe_funcs(algorithm)),
        gpu_(target.api() != Target::Api::cpu),
        x86_(target.halide().starts_with("x86")) {
    for (const Argument& argument : signature(algorithm)) {
      if (argument.kind == Argument::Kind::input && !argument.dimensions.empty()) inputs_.push_back(argument.name);
    }
  }

  std::string write() {
    fast_math_ = chance(30);
    if (fast_math_) text_ += "fast_math();\n";
    if (chance(25)) factor_a_reduction();
    while (chance(20)) wrap_a_func();
    for (const FuncDescription& func : std::views::reverse(funcs_)) schedule(func);
    return text_;
  }

 private:
  using Type = Loop::Type;

  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  bool chance(int percent) { return below(100) < percent; }
  std::string one_of(const Names& names) { return names[below(names.size())]; }
  std::string factor() { return one_of({"2", "2", "3", "4", "4", "4", "5", "8", "8", "1", "7", "16"}); }
  std::string fresh(const std::string& stem) { return stem + std::to_string(++names_); }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

  /// Leaves out empty arguments.
  void emit(const std::string& subject, const std::string& directive, Names arguments = {}) {
    std::erase(arguments, "");
    text_ += fmt::format("{}.{}({});\n", subject, directive, fmt::join(arguments, ", "));
  }

  void factor_a_reduction() {
    for (auto func = funcs_.begin(); func != funcs_.end(); ++func) {
      if (func->updates.empty() || chance(30)) continue;
      const int index = below(func->updates.size());
      Stage stage = stages_of(*func)[index + 1];
      if (std::ranges::none_of(stage.loops, &Loop::reduces)) continue;
      int at = 0;
      while (!stage.loops[at = below(stage.loops.size())].reduces) {
      }
      if (chance(60)) {
        split(stage, at, factor());
        at += below(2);
      }
      if (!fast_math_) emit(func->name, "fast_math");
      FuncDescription partial{.name = fresh("partial"), .vars = func->vars, .updates = {{}}, .calls = func->calls};
      partial.vars.push_back(fresh("u"));
      const std::string kept = stage.loops[at].name;
      emit(fmt::format("auto {} = {}", partial.name, stage.subject), "rfactor", {kept, partial.vars.back()});
      func->updates[index] = {kept};
      std::ranges::copy(func->vars, back_inserter(func->updates[index]));
      for (const Loop& loop : stage.loops) {
        partial.updates[0].push_back(loop.name == kept ? partial.vars.back() : loop.name);
      }
      if (func->updates.size() == 1) func->calls.clear();
      func->calls.push_back(partial.name);
      funcs_.insert(func, partial);
      return;
    }
  }

  void wrap_a_func() {
    const auto consumer = funcs_.begin() + below(funcs_.size());
    if (consumer->calls.empty()) return;
    const std::string wrapped = one_of(consumer->calls);
    const auto source = std::ranges::find(funcs_, wrapped, &FuncDescription::name);
    const bool clone = source != funcs_.end() && chance(35);
    FuncDescription wrapper{.calls = {wrapped}};
    if (source != funcs_.end()) wrapper.vars = source->vars;
    if (clone) wrapper = *source;
    wrapper.name = fresh(clone ? "clone" : "wrapper");
    wrapper.is_output = false;
    const bool for_all = !clone && chance(40);
    emit(fmt::format("auto {} = {}", wrapper.name, wrapped), clone ? "clone_in" : "in",
         {for_all ? "" : consumer->name});
    for (FuncDescription& func : funcs_) {
      if (for_all || &func == &*consumer) std::ranges::replace(func.calls, wrapped, wrapper.name);
    }
    if (source == funcs_.end()) wrapper.vars = {"_0"};
    funcs_.insert(source == funcs_.end() ? funcs_.begin() : source + 1, wrapper);
  }

  static std::vector<Stage> stages_of(const FuncDescription& func) {
    std::vector<Stage> stages;
    for (std::size_t i = 0; i <= func.updates.size(); ++i) {
      Stage stage{i == 0 ? func.name : fmt::format("{}.update({})", func.name, i - 1), {}, i > 0};
      for (const std::string& name : i == 0 ? func.vars : func.updates[i - 1]) {
        stage.loops.push_back({func.name, name, std::ranges::count(func.vars, name) == 0});
      }
      stages.push_back(stage);
    }
    return stages;
  }

  std::string tail(const Stage& stage, bool reduces) {
    if (chance(65)) return "";
    if (reduces || chance(35)) return one_of({"GuardWithIf", "GuardWithIf", "Predicate"});
    if (!stage.is_update && chance(30)) return "ShiftInwards";
    return one_of(
        {"RoundUp", "RoundUp", "PredicateLoads", "PredicateStores", "RoundUpAndBlend", "ShiftInwardsAndBlend"});
  }

  /// Notes a split whose outer loop keeps the name. The inner one is then at `at`.
  static void note_split(Stage& stage, int at, const std::string& inner, const std::string& factor) {
    Loop loop = stage.loops[at];
    loop.name = inner;
    loop.extent = std::stoi(factor);
    stage.loops[at].extent = (stage.loops[at].extent + loop.extent - 1) / loop.extent;
    stage.loops.insert(stage.loops.begin() + at, loop);
  }

  void split(Stage& stage, int at, const std::string& factor) {
    const Loop loop = stage.loops[at];
    const std::string inner = fresh(loop.reduces ? "ri" : "i");
    emit(stage.subject, "split", {loop.name, loop.name, inner, factor, tail(stage, loop.reduces)});
    note_split(stage, at, inner, factor);
  }

  void tile(Stage& stage, int at, const std::string& directive) {
    Loops& loops = stage.loops;
    const Names made = {fresh("i"), fresh("i"), factor(), factor()};
    emit(stage.subject, directive,
         {loops[at].name, loops[at + 1].name, made[0], made[1], made[2], made[3],
          tail(stage, loops[at].reduces || loops[at + 1].reduces)});
    note_split(stage, at + 1, made[1], made[3]);
    note_split(stage, at, made[0], made[2]);
    std::swap(loops[at + 1], loops[at + 2]);
  }

  void fuse(Stage& stage, int at) {
    Loop& inner = stage.loops[at];
    const Loop outer = stage.loops[at + 1];
    const std::string fused = fresh("f");
    emit(stage.subject, "fuse", {inner.name, outer.name, fused});
    inner = {inner.func, fused, inner.reduces || outer.reduces, inner.extent * outer.extent};
    stage.loops.erase(stage.loops.begin() + at + 1);
  }

  void reorder(Stage& stage) {
    Loops reductions;
    std::ranges::copy_if(stage.loops, back_inserter(reductions), &Loop::reduces);
    shuffle(stage.loops);
    const bool keep_order = !fast_math_ || chance(50);
    auto next = reductions.begin();
    Names order;
    for (Loop& loop : stage.loops) {
      if (keep_order && loop.reduces) loop = *next++;
      order.push_back(loop.name);
    }
    emit(stage.subject, "reorder", order);
  }

  void reshape(Stage& stage) {
    const int count = static_cast<int>(stage.loops.size());
    const int kind = count < 2 ? 0 : below(10);
    if (kind < 4) return split(stage, below(std::min(count, 3)), factor());
    if (kind < 6) return reorder(stage);
    const int at = chance(60) ? 0 : below(count - 1);
    const bool mixed = stage.loops[at].reduces != stage.loops[at + 1].reduces;
    if (kind < 8 && (!mixed || chance(20))) return fuse(stage, at);
    if (fast_math_ || !stage.loops[at].reduces || mixed) tile(stage, at, "tile");
  }

  void mark(Stage& stage, int at, Type type) {
    if (stage.loops[at].type != Type::serial) return;
    if (stage.loops[at].reduces && type != Type::unrolled) {
      if (!fast_math_ || chance(40)) return;
      emit(stage.subject, "atomic");
    }
    const int most = type == Type::vector ? 8 : 4;
    if (type != Type::parallel && (stage.loops[at].extent == 0 || stage.loops[at].extent > most)) {
      split(stage, at, type == Type::vector ? one_of({"2", "3", "4", "4", "4", "8"}) : one_of({"2", "2", "3"}));
    }
    stage.loops[at].type = type;
    emit(stage.subject,
         type == Type::vector     ? "vectorize"
         : type == Type::unrolled ? "unroll"
                                  : "parallel",
         {stage.loops[at].name});
  }

  /// Starts a kernel, or shares a block's work among its threads.
  void map_to_gpu(Stage& stage, const Loops& around) {
    Loops& loops = stage.loops;
    const int at = static_cast<int>(std::ranges::find(loops, false, &Loop::reduces) - loops.begin());
    if (at == std::ssize(loops) || std::ranges::count(around, Type::thread, &Loop::type) > 0) return;
    const bool in_block = std::ranges::count(around, Type::block, &Loop::type) > 0;
    if (!in_block && at + 1 < std::ssize(loops) && !loops[at + 1].reduces && chance(60)) {
      tile(stage, at, "gpu_tile");
      loops[at].type = loops[at + 1].type = Type::thread;
      loops[at + 2].type = loops[at + 3].type = Type::block;
      return;
    }
    if (in_block && chance(30)) return;
    split(stage, at, factor());
    emit(stage.subject, "gpu_threads", {loops[at].name});
    loops[at].type = Type::thread;
    if (in_block) return;
    emit(stage.subject, "gpu_blocks", {loops[at + 1].name});
    loops[at + 1].type = Type::block;
  }

  void prefetch(const Stage& stage, const FuncDescription& func) {
    const std::string source = func.calls.empty() || chance(40) ? one_of(inputs_) : one_of(func.calls);
    const int at = below(stage.loops.size());
    emit(stage.subject, "prefetch",
         {source, stage.loops[at].name, stage.loops[at + below(stage.loops.size() - at)].name, one_of({"1", "2", "8"}),
          one_of({"", "Clamp", "GuardWithIf", "NonFaulting"})});
  }

  void specialize(const Stage& stage) {
    std::string condition = one_of(inputs_) + ".dim(0).extent() ";
    condition += one_of({"> 8", "% 4 == 0", "== 1", "< 16"});
    Stage branch = stage;
    branch.subject = fresh("branch");
    emit(fmt::format("auto {} = {}", branch.subject, stage.subject), "specialize", {condition});
    const bool has_vector = std::ranges::count(stage.loops, Type::vector, &Loop::type) > 0;
    if (chance(80)) mark(branch, 0, has_vector || gpu_ ? Type::unrolled : Type::vector);
  }

  void schedule_loops(Stage& stage, const FuncDescription& func, const Loops& around) {
    if (stage.loops.empty()) return;
    const bool is_leader = func.is_output || stage.is_update;
    for (int steps = below(is_leader ? 4 : 2); steps > 0; --steps) reshape(stage);
    const bool vector = chance(gpu_ ? 15 : 40);
    if (vector) mark(stage, chance(80) ? 0 : below(stage.loops.size()), Type::vector);
    if (gpu_) {
      Stage outer = stage;
      const auto is_vector = [](const Loop& loop) { return loop.type == Type::vector; };
      const auto last = std::find_if(stage.loops.rbegin(), stage.loops.rend(), is_vector).base();
      outer.loops.assign(last, stage.loops.end());
      if (func.is_output || chance(85)) map_to_gpu(outer, around);
      stage.loops.erase(last, stage.loops.end());
      std::ranges::copy(outer.loops, back_inserter(stage.loops));
    }
    if (chance(15)) mark(stage, below(std::min<std::size_t>(stage.loops.size(), 3)), Type::unrolled);
    if (!gpu_ && chance(around.empty() ? 30 : 5)) mark(stage, below(stage.loops.size()), Type::parallel);
    if (chance(4)) emit(stage.subject, "partition", {stage.loops[below(stage.loops.size())].name, "Never"});
    const bool streams = stage.loops[0].type == Type::vector && stage.loops[0].extent % 4 == 0 && !stage.is_update;
    if (!gpu_ && x86_ && streams && chance(12)) emit(stage.subject, "stream_stores");
    if (inputs_.empty()) return;
    if (!gpu_ && chance(4)) prefetch(stage, func);
    if (chance(6)) specialize(stage);
  }

  /// `depth` counts the loops around the level.
  void place(const std::string& func, const std::string& verb, const Loops& sites, int depth) {
    if (depth == 0) return emit(func, verb + "_root");
    emit(func, verb == "hoist_storage" ? verb : verb + "_at", {sites[depth - 1].func, sites[depth - 1].name});
  }

  void schedule_storage(const FuncDescription& func, const Loops& around) {
    const auto races = [](const Loop& loop) { return loop.type != Type::serial && loop.type != Type::unrolled; };
    const int outermost = static_cast<int>(around.rend() - std::find_if(around.rbegin(), around.rend(), races));
    int depth = static_cast<int>(around.size());
    if (depth > outermost && chance(45)) {
      depth = outermost + below(depth - outermost);
      place(func.name, "store", around, depth);
      const std::string var = std::ranges::count(func.vars, around.back().name) ? around.back().name : "";
      if (!var.empty() && chance(35)) emit(func.name, "fold_storage", {var, one_of({"3", "4", "8", "16", "32"})});
    }
    const bool hoisted = depth > outermost && chance(15);
    if (hoisted) place(func.name, "hoist_storage", around, outermost + below(depth - outermost));
    if (!gpu_ && chance(hoisted ? 30 : 6)) {
      emit(func.name, "async");
      if (hoisted && chance(60)) emit(func.name, "ring_buffer", {one_of({"2", "3"})});
    }
    if (chance(8)) emit(func.name, "store_in", {one_of({"Stack", "Stack", "Heap", "Register"})});
    if (func.vars.size() > 1 && chance(12)) {
      Names order = func.vars;
      shuffle(order);
      emit(func.name, "reorder_storage", order);
    }
    if (func.vars.empty()) return;
    if (chance(8)) emit(func.name, "align_storage", {one_of(func.vars), factor()});
    if (chance(2)) emit(func.name, "bound_storage", {one_of(func.vars), one_of({"16", "64"})});
  }

  void schedule_bounds(const FuncDescription& func) {
    if (func.vars.empty() || !chance(func.is_output ? 3 : 10)) return;
    const std::string var = one_of(func.vars);
    switch (below(6)) {
      case 0: return emit(func.name, "bound", {var, func.is_output ? "0" : "-4", one_of({"8", "24"})});
      case 1: return emit(func.name, "bound_extent", {var, one_of({"8", "24"})});
      case 2:
      case 3: return emit(func.name, "align_extent", {var, factor()});
      default: return emit(func.name, "align_bounds", {var, one_of({"2", "4", "8"}), one_of({"", "1"})});
    }
  }

  /// Shares the outer loops of an earlier Func that neither reads this one nor is read by it, and at its level.
  bool join(const FuncDescription& func, Stage& stage) {
    for (const auto& [other, loops] : plain_) {
      const auto& calls = std::ranges::find(funcs_, other, &FuncDescription::name)->calls;
      if (std::ranges::count(calls, func.name) > 0 || loops.size() != func.vars.size()) continue;
      const int at = below(loops.size());
      if (loops[at].name != stage.loops[at].name || loops.back().name != stage.loops.back().name) continue;
      emit(func.name, "compute_with", {other, loops[at].name, one_of({"", "", "AlignStart", "AlignEnd", "NoAlign"})});
      return true;
    }
    return false;
  }

  void note_uses(const FuncDescription& func, const Loops& sites) {
    for (const std::string& callee : func.calls) {
      Loops& common = around_uses_.try_emplace(callee, sites).first->second;
      const auto same = [](const Loop& a, const Loop& b) { return a.func == b.func && a.name == b.name; };
      common.erase(std::ranges::mismatch(common, sites, same).in1, common.end());
    }
  }

  void schedule(const FuncDescription& func) {
    if (!func.is_output && !around_uses_.contains(func.name)) return;
    Loops around = func.is_output ? Loops() : around_uses_.at(func.name);
    if (!func.is_output && chance(func.updates.empty() ? 25 : 8)) return note_uses(func, around);
    if (chance(90)) around.erase(std::ranges::find(around, Type::vector, &Loop::type), around.end());
    const bool pairs = !gpu_ && pairing_ && chance(80);
    around.resize(pairs || around.empty() || chance(20) ? 0 : 1 + below(around.size()));
    if (!func.is_output) {
      place(func.name, "compute", around, static_cast<int>(around.size()));
      schedule_storage(func, around);
    }
    schedule_bounds(func);
    if (!fast_math_ && chance(3)) emit(func.name, "fast_math");
    std::vector<Stage> stages = stages_of(func);
    for (Stage& stage : stages) {
      if (pairs && !stage.is_update && !stage.loops.empty()) {
        const bool joined = join(func, stage);
        if (!joined) plain_.emplace(func.name, stage.loops);
        if (chance(40)) mark(stage, 0, Type::vector);
      } else if (stage.is_update || stages.size() == 1 || gpu_ || chance(40)) {
        schedule_loops(stage, func, around);
      }
      // A reduction's pure definition seldom reads anything.
      if (!stage.is_update && stages.size() == 2 && !func.is_output) continue;
      Loops sites = around;
      sites.insert(sites.end(), stage.loops.rbegin(), stage.loops.rend());
      note_uses(func, sites);
    }
  }

  std::mt19937_64 random_;
  std::vector<FuncDescription> funcs_;  ///< Producers first.
  const bool gpu_;
  const bool x86_;
  const bool pairing_ = chance(8);  ///< Whether to keep loops plain, so that compute_with can share them.
  bool fast_math_ = false;
  Names inputs_;
  std::map<std::string, Loops> around_uses_;  ///< The outermost first.
  std::map<std::string, Loops> plain_;        ///< The Funcs at root that another may join.
  int names_ = 0;
  std::string text_;
};

}  // namespace

std::string random_schedule(const Algorithm& algorithm, const Target& target, std::uint64_t seed) {
  return Scheduler(algorithm, target, seed).write();
}

}  // namespace weft::test
