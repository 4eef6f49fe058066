#pragma once

#include <map>
#include <set>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Advances Halide's name counters, so that a generated name cannot look like a user's `v7`. Call it before any Var.
void reserve_low_names();

/// Whether Halide generated the name of this Var or RVar.
bool is_generated_var(const std::string& name);

/// Makes a name a valid identifier in a schedule, by replacing other characters with underscores.
std::string identifier(std::string name);

/// Whether C or C++ reserves a name, as a keyword or as a macro that compilers define.
bool is_cpp_keyword(const std::string& name);

/// A Func's name without the suffix that makes it unique in this process. It is empty if Halide generated the name.
std::string stem_of(const std::string& func);

/// `wanted`, or else the first of `wanted_2`, `wanted_3`, ... that is not taken. Adds it to `taken`.
std::string claim_name(const std::string& wanted, std::set<std::string>& taken);

/// Chooses names that are the same in every process. `output_names` maps the outputs' current names to their new ones.
/// Unnamed Funcs become f0, f1, ..., producers first, and Funcs that share a name get the suffixes _0, _1, ... Unnamed
/// Vars and RDoms become v0, v1, ... and r0, r1, ...
Renaming stable_names(const FuncGraph& graph, const std::map<std::string, std::string>& output_names);

}  // namespace weft
