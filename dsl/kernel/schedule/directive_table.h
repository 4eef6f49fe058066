#pragma once

#include <weft/schedule.h>

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// What a directive is called on.
enum class SubjectKind {
  stage,      ///< A Func's pure definition, an update or a specialization.
  func,       ///< A whole Func, or an input standing for the Func that reads it.
  product,    ///< A whole Func that is a matrix product.
  buffer,     ///< An input or an output.
  dimension,  ///< `buffer.dim(i)`.
};

enum class ParamKind {
  var,          ///< A loop or dimension that exists.
  new_var,      ///< A name for a new loop.
  vars,         ///< `{x, y}`, or as the last parameter `x, y`.
  new_vars,     ///< `{xi, yi}`
  func,         ///< A Func or an input.
  funcs,        ///< `f` or `{f, g}`
  stage,        ///< `f` or `f.update(i)`
  level,        ///< `LoopLevel::root()`, `LoopLevel::inlined()`, `LoopLevel(f, x)` or `LoopLevel(f, x, stage)`
  size,         ///< A positive integer, or an expression of the pipeline's arguments.
  sizes,        ///< `{8, 4}`
  integer,      ///< Any integer, or an expression of the pipeline's arguments.
  integers,     ///< `{0, 0, 1}`
  condition,    ///< A boolean expression of the pipeline's arguments.
  flag,         ///< `true` or `false`
  text,         ///< A string.
  choice,       ///< An enumerator of `enumeration`.
  choices,      ///< One enumerator, or a list of them.
  var_pairs,    ///< `{{r.x, u}, {r.y, v}}`
  var_choices,  ///< `{{x, AlignStart}, {y, NoAlign}}`
};

struct ParamSpec {
  std::string_view name;
  ParamKind kind;
  std::string_view enumeration = {};  ///< As in "TailStrategy".
  bool optional = false;
  std::vector<std::size_t> counts = {};  ///< The lengths that a list may have. Empty allows any but zero.
};

struct DirectiveSpec {
  std::string_view name;
  SubjectKind subject;
  std::vector<std::vector<ParamSpec>> overloads;
  std::string_view doc;
  bool makes_result = false;
  bool applies_to_pipeline = false;  ///< It may also be called with no subject, for the whole pipeline.
  bool is_wefts_own = false;         ///< Halide lacks it. The same holds for every directive on a product.
};

std::span<const DirectiveSpec> directive_table();

/// The row for `name`, or null.
const DirectiveSpec* find_directive(std::string_view name);

/// As in "split(var, outer, inner, factor, [tail])".
std::string signature(const DirectiveSpec& spec, const std::vector<ParamSpec>& overload);

/// Whether parameter `index` is a list of Vars that may be written without braces: only optional ones follow it.
bool takes_loose_vars(const std::vector<ParamSpec>& overload, std::size_t index);

/// One of Halide's scheduling calls that a schedule may not make.
struct RefusedCall {
  std::string_view name;
  std::string_view reason;
  std::string_view remedy;
};

std::span<const RefusedCall> refused_calls();

/// A directive's arguments, keyed by the parameter names of the overload that they match. Omitted optional ones are
/// absent. `vars`, `funcs` and `choices` are always lists, `choices` with one item for each of `vars`. Enumerators have
/// no prefix, and a `level` is always a call.
using NamedArguments = std::map<std::string, Term, std::less<>>;

/// Refuses an unknown directive, or arguments that fit no overload.
NamedArguments match_arguments(const Directive& directive);

/// Refuses an unknown directive.
const DirectiveSpec& spec_of(const Directive& directive);

}  // namespace weft
