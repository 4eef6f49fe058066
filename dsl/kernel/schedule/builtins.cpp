#include "dsl/kernel/schedule/builtins.h"

#include <fmt/format.h>

#include <weft/number.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/fold.h"
#include "dsl/kernel/schedule/parser.h"
#include "dsl/kernel/schedule/requirements.h"
#include "dsl/kernel/schedule/results.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Term::Kind;
using Context = const ScheduleContext&;

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

void check_count(const EvaluatedCall& call, std::size_t least, std::size_t most, std::string_view usage) {
  const std::size_t count = call.arguments.size();
  if (count >= least && count <= most) return;
  refuse(call.span, fmt::format("{} does not take {} argument{}", call.name, count, count == 1 ? "" : "s"),
         fmt::format("write {}{}", call.name, usage));
}

std::int64_t index_value(const Term& index) {
  if (index.kind == Kind::integer && index.integer >= 0 && index.integer <= std::numeric_limits<int>::max()) {
    return index.integer;
  }
  refuse(index.span, excerpt(index) + " is not an index", "use a constant integer, counting from 0");
}

DType type_value(const Term& term) {
  if (const std::optional<DType> type = parse_dtype(term.text); type && term.kind == Kind::name) return *type;
  refuse(term.span, excerpt(term) + " is not an element type", "name one as Float(32), UInt(8) or f32 do");
}

Term make_type(EvaluatedCall& call, Context) {
  const std::string_view prefix = call.name == "Float"    ? "f"
                                  : call.name == "BFloat" ? "bf"
                                  : call.name == "Int"    ? "i"
                                                          : "u";
  const Term& bits = call.arguments[0];
  Term type = with_span(name_term(fmt::format("{}{}", prefix, excerpt(bits))), bits.span);
  type_value(type);
  return type;
}

Term extremum(EvaluatedCall& call, Context) {
  Term result = call.arguments[0];
  for (std::size_t i = 1; i < call.arguments.size(); ++i) {
    result = fold_binary(call.name, std::move(result), std::move(call.arguments[i]), call.span);
  }
  return result;
}

Term clamp(EvaluatedCall& call, Context) {
  return fold_binary("max", fold_binary("min", call.arguments[0], call.arguments[2], call.span), call.arguments[1],
                     call.span);
}

Term select(EvaluatedCall& call, Context) {
  return fold_select(call.arguments[0], call.arguments[1], call.arguments[2]);
}

Term cast(EvaluatedCall& call, Context) { return fold_cast(type_value(call.arguments[0]), call.arguments[1]); }

Term make_var(EvaluatedCall& call, Context) {
  const Term& name = call.arguments[0];
  Term var = name.kind == Kind::string ? with_span(name_term(name.text), name.span) : name;
  if (!is_plain_name(var)) refuse(name.span, excerpt(name) + " cannot name a Var", "write, for example, Var(\"xi\")");
  return var;
}

Term make_level(EvaluatedCall& call, Context) {
  const std::size_t colon = call.name.rfind(':');
  return call_term(colon == std::string::npos ? call.name : call.name.substr(colon + 1), std::move(call.arguments));
}

Term natural_vector_size(EvaluatedCall& call, Context context) {
  return integer_term(std::max(1, context.vector_bytes / static_cast<int>(size_of(type_value(call.arguments[0])))));
}

/// The parts of Halide's target string: the architecture, the bits, the operating system, and then the features. They
/// are spelt as `Target::` names arrive here, in lower case and with no underscores.
std::vector<std::string> target_parts(Context context) {
  std::vector<std::string> parts(1);
  for (const char c : context.target) {
    if (c == '-') parts.emplace_back();
    if (c != '-' && c != '_') parts.back() += c;
  }
  parts.resize(std::max<std::size_t>(parts.size(), 3));
  return parts;
}

/// Any of Halide's `Target::` features may be tested, and arrives here as a string. A bare word must be a known
/// feature.
bool has_feature(const Term& feature, Context context) {
  std::string word = lower_case(feature.kind == Kind::string ? feature.text : excerpt(feature));
  if (context.features.contains(word)) return true;
  if (feature.kind != Kind::string) check_feature(word, feature.span);
  std::erase(word, '_');
  if (word == "cplusplusmangling") word = "cplusplusnamemangling";
  const std::vector<std::string> parts = target_parts(context);
  return std::find(parts.begin() + 3, parts.end(), word) != parts.end();
}

Term has_features(EvaluatedCall& call, Context context) {
  const Term& given = call.arguments[0];
  const std::vector<Term> features = given.kind == Kind::list ? given.operands : call.arguments;
  const auto held = std::ranges::count_if(features, [&](const Term& one) { return has_feature(one, context); });
  return boolean_term(call.name == "features_any_of" ? held > 0 : held == std::ssize(features));
}

Term same_value(EvaluatedCall& call, Context) { return call.arguments[0]; }

/// The value of a method of an element type, such as `bits`, or nothing if there is no such method.
std::optional<Term> type_property(const std::string& method, DType type) {
  const std::string name = to_string(type);
  const auto bytes = static_cast<std::int64_t>(size_of(type));
  if (method == "bytes") return integer_term(bytes);
  if (method == "bits") return integer_term(type == DType::boolean ? 1 : 8 * bytes);
  if (method == "is_float") return boolean_term(is_float(type));
  if (method == "is_int") return boolean_term(name.starts_with('i'));
  if (method == "is_uint") return boolean_term(name.starts_with('u') || type == DType::boolean);
  if (method == "is_bool") return boolean_term(type == DType::boolean);
  return {};
}

struct Builtin {
  std::string_view name;
  std::size_t least;
  std::size_t most;
  std::string_view usage;
  Term (*evaluate)(EvaluatedCall&, Context);
  bool is_target_method = false;
};

constexpr Builtin builtins[] = {
    {"min", 2, 16, "(a, b)", extremum},
    {"max", 2, 16, "(a, b)", extremum},
    {"abs", 1, 1, "(value)", [](EvaluatedCall& call, Context) { return fold_abs(call.arguments[0], call.span); }},
    {"clamp", 3, 3, "(value, least, most)", clamp},
    {"select", 3, 3, "(condition, a, b)", select},
    {"cast", 2, 2, "<int>(value)", cast},
    {"static_cast", 2, 2, "<int>(value)", cast},
    {"natural_vector_size", 1, 1, "<float>()", natural_vector_size, true},
    {"interleaved_channels", 0, 0, "()",
     [](EvaluatedCall&, Context context) { return integer_term(context.interleaved_channels); }},
    {"has_feature", 1, 1, "(avx512)", has_features, true},
    {"features_any_of", 1, 1, "({Target::AVX2, Target::FMA})", has_features, true},
    {"features_all_of", 1, 1, "({Target::AVX2, Target::FMA})", has_features, true},
    {"has_gpu_feature", 0, 0, "()",
     [](EvaluatedCall&, Context context) { return boolean_term(context.features.contains("gpu")); }, true},
    {"get_target", 0, 0, "()", [](EvaluatedCall&, Context) { return name_term("target"); }},
    {"using_autoscheduler", 0, 0, "()", [](EvaluatedCall&, Context) { return boolean_term(false); }},
    {"Func", 1, 1, "(output)", same_value},
    {"Stage", 1, 1, "(func)", same_value},
    {"type_of", 1, 1, "<float>()", same_value},
    {"Var", 1, 1, "(\"name\")", make_var},
    {"RVar", 1, 1, "(\"name\")", make_var},
    {"Var::outermost", 0, 0, "()", [](EvaluatedCall&, Context) { return name_term(std::string(outermost_name)); }},
    {"Expr", 0, 1, "(value)",
     [](EvaluatedCall& call, Context) {
       return call.arguments.empty() ? call_term("Expr", {}) : fold_unary("+", call.arguments[0], call.span);
     }},
    {"LoopLevel", 2, 3, "(func, var, [stage])", make_level},
    {"LoopLevel::root", 0, 0, "()", make_level},
    {"LoopLevel::inlined", 0, 0, "()", make_level},
    {"Float", 1, 1, "(bits)", make_type},
    {"BFloat", 1, 1, "(bits)", make_type},
    {"Int", 1, 1, "(bits)", make_type},
    {"UInt", 1, 1, "(bits)", make_type},
    {"Bool", 0, 0, "()", [](EvaluatedCall&, Context) { return name_term(to_string(DType::boolean)); }},
};

const Builtin* find_builtin(std::string_view name) {
  const auto* found = std::ranges::find(builtins, name, &Builtin::name);
  return found == std::end(builtins) ? nullptr : found;
}

}  // namespace

Term call_function(EvaluatedCall call, const ScheduleContext& context) {
  if (call.name.starts_with("std::")) call.name.erase(0, 5);
  if (const std::optional<DType> type = cpp_type(call.name); type && call.arguments.size() == 1)
    return fold_cast(*type, call.arguments[0]);
  const Builtin* function = find_builtin(call.name);
  if (!function) {
    std::vector<std::string> names;
    for (const DirectiveSpec& spec : directive_table()) {
      if (spec.applies_to_pipeline) names.emplace_back(spec.name);
    }
    for (const Builtin& known : builtins) names.emplace_back(known.name);
    refuse(call.span, "there is no function called " + call.name, suggest(call.name, names, "functions"));
  }
  check_count(call, function->least, function->most, function->usage);
  return function->evaluate(call, context);
}

std::optional<Term> call_method(const Term& subject, const EvaluatedCall& call, const ScheduleContext& context) {
  const std::string& name = call.name;
  if (subject.kind == Kind::name && subject.text == "target") {
    const Builtin* function = find_builtin(name);
    if (function && function->is_target_method) return call_function(call, context);
  }
  if (call.arguments.empty()) {
    if (name == "value" && (is_constant(subject) || subject.kind == Kind::string))
      return subject;  // Of a GeneratorParam.
    const std::optional<DType> type = subject.kind == Kind::name ? parse_dtype(subject.text) : std::nullopt;
    if (std::optional<Term> property = type ? type_property(name, *type) : std::nullopt) return property;
    if (name == "front" || name == "back")
      return item_of(subject, with_span(integer_term(name == "back" ? size_of(subject, context) - 1 : 0), call.span));
  }
  const auto require = [&](bool fits, const char* wanted, const char* example) {
    if (fits) return;
    refuse(call.span, fmt::format("{} must be called on {}, not on {}", name, wanted, excerpt(subject)),
           fmt::format("write, for example, {}.{}({})", example, name, name == "dim" ? "0" : ""));
  };
  const bool on_dimension = is_method(subject, "dim");
  if (name == "update") {
    require(is_plain_name(subject), "a whole Func", "f");
    check_count(call, 0, 1, "([index])");
    const Term index = call.arguments.empty() ? with_span(integer_term(0), call.span) : call.arguments[0];
    index_value(index);
    return method_term(name, {subject, index});
  }
  if (name == "dim") {
    require(is_buffer(subject) || on_dimension, "an input or an output", "input");
    check_count(call, 1, 1, "(index)");
    index_value(call.arguments[0]);
    return method_term(name, {on_dimension ? subject.operands[0] : subject, call.arguments[0]});
  }
  if (name == "min" || name == "max" || name == "extent" || name == "stride") {
    require(on_dimension, "a dimension of a buffer", "input.dim(0)");
  } else if (name == "width" || name == "height" || name == "channels") {
    require(is_buffer(subject), "an input or an output", "input");
  } else if (name == "output_buffer") {
    require(is_plain_name(subject), "a whole Func", "f");
  } else if (name != "size") {
    return {};
  }
  check_count(call, 0, 0, "()");
  return name == "size" ? integer_term(size_of(subject, context)) : method_term(name, {subject});
}

Term qualified_value(const std::string& name, const Span& span) {
  const std::string prefix = name.substr(0, name.find("::"));
  const std::string word = name.substr(prefix.size() + 2);
  if (prefix == "Target") return string_term(lower_case(word.substr(word.rfind(':') + 1)));
  const Enumeration* enumeration = find_enumeration(prefix);
  if (!enumeration) {
    if (find_builtin(name)) refuse(span, name + " is a function", "write " + name + "()");
    std::vector<std::string> names;
    for (const Enumeration& known : enumerations()) names.emplace_back(known.name);
    refuse(span, "there is no enumeration called " + prefix, suggest(prefix, names, "enumerations"));
  }
  Term value = name_term(name);
  if (enumeration->holds(value)) return value;
  refuse(span, fmt::format("{} is not a {}", word, prefix), suggest(word, enumeration->enumerators, "choices"));
}

Term member_of(const Term& subject, const std::string& name, const Span& span, const ScheduleContext& context) {
  if (subject.kind == Kind::name && subject.text == "target") {
    const std::vector<std::string> parts = target_parts(context);
    if (name == "arch") return string_term(parts[0] == "wasm" ? "webassembly" : parts[0]);
    if (name == "bits") return integer_term(parse_number<std::int64_t>(parts[1]).value_or(0));
    if (name == "os") return string_term(parts[2]);
  }
  if (is_plain_name(subject) && !is_result(subject)) return name_term(subject.text + "." + name);
  refuse(span, fmt::format("{} has no member called {}", excerpt(subject), name),
         fmt::format("to call it, write {}()", name));
}

Term item_of(const Term& subject, const Term& index) {
  const std::size_t i = index_value(index);
  if (is_plain_name(subject) && !is_result(subject)) return name_term(fmt::format("{}_{}", subject.text, i));
  if (subject.kind != Kind::list) {
    refuse(subject.span, excerpt(subject) + " cannot be indexed",
           "index a list, or a family of Funcs such as stage[0]");
  }
  if (i >= subject.operands.size()) {
    refuse(index.span, fmt::format("index {} is past the end of a list of {}", i, subject.operands.size()),
           "indices count from 0");
  }
  return subject.operands[i];
}

std::int64_t size_of(const Term& subject, const ScheduleContext& context) {
  if (subject.kind == Kind::list) return std::ssize(subject.operands);
  constexpr std::string_view suffix = ".size";
  std::vector<std::string> families;
  for (const auto& [key, text] : context.constants) {
    const std::optional<std::int64_t> size = parse_number<std::int64_t>(text);
    if (!key.ends_with(suffix) || !size) continue;
    families.push_back(key.substr(0, key.size() - suffix.size()));
    if (subject.kind == Kind::name && subject.text == families.back()) return *size;
  }
  refuse(subject.span, excerpt(subject) + " is neither a list nor a family of Funcs",
         suggest(subject.text, families, "families"));
}

}  // namespace weft
