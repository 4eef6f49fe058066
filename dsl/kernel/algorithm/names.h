#pragma once

#include <map>
#include <set>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Call before any generator makes a Var, so that Halide's made-up `v7` can be told from a user's own.
void reserve_low_names();

/// Whether Halide named this Var or RVar.
bool is_made_up_var(const std::string& name);

/// The name with underscores for what a schedule could not spell.
std::string identifier(std::string name);

/// A Func's name without the suffix that makes it unique in this process, or nothing if Halide made it up.
std::string stem_of(const std::string& func);

/// `wanted`, or else the first of `wanted_2`, `wanted_3`, ... that is not taken. Adds it to `taken`.
std::string claim_name(const std::string& wanted, std::set<std::string>& taken);

/// Identifiers that are the same in every process. Outputs take the names given, by their present ones. Funcs with no
/// name become f0, f1, ..., producers first; those that share one get _0, _1, ...; Vars and RDoms become v0 and r0.
Renaming stable_names(const FuncGraph& graph, const std::map<std::string, std::string>& output_names);

}  // namespace weft
