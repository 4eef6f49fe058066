#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// A pipeline as Halide holds it. The members are shared handles, so call `copy_unscheduled` before changing any.
struct FuncGraph {
  std::vector<ir::Function> funcs;  ///< Producers before their consumers.
  std::vector<ir::Function> outputs;
  std::vector<Halide::Parameter> inputs;  ///< Buffers and scalars, in the generator's order.
  std::vector<ir::Stmt> requirements;

  const ir::Function* find(const std::string& name) const;
  bool is_output(const ir::Function& func) const;
  /// The input buffers, then the output buffers.
  std::vector<Halide::Parameter> buffers() const;
};

/// The Funcs that `outputs` need, producers first, in an order that does not depend on their names.
std::vector<ir::Function> reachable_funcs(const std::vector<ir::Function>& outputs);

/// The other Funcs that a Func or one of its definitions calls, in the order of first use.
std::vector<ir::Function> callees(const ir::Function& func);
std::vector<ir::Function> callees(const ir::Definition& definition, const std::string& self);

/// Whether a Func has no loops or storage of its own.
bool is_inlined(const ir::Function& func, const FuncGraph& graph);

/// The pure definition, then the updates.
std::vector<ir::Definition> stages_of(const ir::Function& func);

/// A definition and all the specializations under it.
std::vector<ir::Definition> branches_of(const ir::Definition& definition);

/// Every branch of every stage.
std::vector<ir::Definition> definitions_of(const ir::Function& func);

/// If this is the wrapper Func that Halide makes for an input, returns that input. Otherwise returns null.
const Halide::Parameter* input_read_by(const ir::Function& func);

/// Calls `visit` for each distinct read of a Func or a buffer, with no `let` left in its indices.
void for_each_read(const ir::Definition& definition, const std::function<void(const ir::Call*)>& visit);

/// Whether an index depends on the values of a Func or a buffer.
bool reads_data(const Expr& index);

/// Whether any read has a data-dependent index, as a table lookup does.
bool has_gather(const FuncGraph& graph);

/// The last part of a loop's dotted name, as Halide matches it: `x.xi` is `xi`.
std::string leaf_name(const std::string& loop);

/// A loop's name as a schedule spells it: `r$x.ri` is `ri`, `r$y` is `r.y`, and a lone `k$x` is `k`.
std::string spelling(const std::string& loop, const ir::Function& func);

/// New names for Funcs, and for Vars and RVars. Others keep theirs.
struct Renaming {
  std::map<std::string, std::string> funcs;
  std::map<std::string, std::string> vars;
};

/// A deep copy without the schedule, which directives can change safely. Buffer constraints and estimates are kept.
FuncGraph copy_unscheduled(const FuncGraph& graph, const Renaming& renaming = {});

/// A copy of one Func with its schedule, which calls itself by the new name.
ir::Function copy_func(const ir::Function& func, const std::string& name);

}  // namespace weft
