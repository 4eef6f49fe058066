#pragma once

#include <weft/error.h>
#include <weft/tensor.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace weft {

/// What an expression in a schedule evaluates to. Constants are folded. What only the algorithm can give a meaning to
/// stays symbolic: a Func, a Var, an enumerator, or `input.dim(0).extent() % 4 == 0`.
struct Term {
  enum class Kind {
    integer,  ///< `integer`
    real,     ///< `real`
    boolean,  ///< `integer` is 0 or 1
    string,   ///< `text`
    name,     ///< `text`: `blur_x`, `stage_2`, `r.x`, `GuardWithIf`
    list,     ///< `{operands...}`
    call,     ///< `text(operands...)`, or the operator `text` such as `+` or `!`; `cast` takes a type's name first
    method,   ///< `operands[0].text(operands[1]...)`
  };
  Kind kind = Kind::integer;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Term> operands;
  Span span;

  /// Ignores spans.
  bool operator==(const Term& other) const;
};

/// One call, such as `blur_y.update(0).split(y, yo, yi, 8)`.
struct Directive {
  /// What it is called on: a name, under any `update(i)`, `dim(i)` and `output_buffer()` methods. The name is empty
  /// for a directive on the whole pipeline, as in `fast_math();`.
  Term subject;
  std::string name;
  std::vector<Term> arguments;
  /// The name by which later directives know what this one makes (`in`, `clone_in`, `rfactor`, `specialize`).
  std::string result;
  Span span;  ///< Of the directive's name.

  /// Ignores spans.
  bool operator==(const Directive& other) const;
};

/// Where and in what order an algorithm's Funcs are computed: a flat list of directives. Empty is all inline.
struct Schedule {
  std::vector<Directive> directives;

  bool operator==(const Schedule&) const = default;
};

/// Text that evaluates to an equal Schedule, in any context.
std::string to_string(const Schedule& schedule);
std::string to_string(const Term& term);

/// What a schedule file may ask about the compilation that it serves.
struct ScheduleContext {
  /// The words of `requires` that hold, such as "cpu", "avx512" and "f32".
  std::set<std::string> features = {"cpu", "f32"};
  int vector_bytes = 32;  ///< For `natural_vector_size`.
  /// The generator's parameters, which a file may read by name, and `<name>.size` for each family of Funcs
  /// `<name>_0`, `<name>_1`, ... The values are spelt as in a schedule.
  std::map<std::string, std::string> constants;
  /// Values for the file's `param`s, spelt as in a schedule. Names that the file does not declare are not used.
  std::map<std::string, std::string> params;
  std::string target;  ///< Halide's target string, for `get_target().arch` and `has_feature(Target::AVX512_Skylake)`.
  /// What `f.type()`, `f.args()` and the like give, under keys such as `f.type`. They are spelt as in a schedule.
  std::map<std::string, std::string> properties;
  /// How many channels lie interleaved in the images, or 0 if they are in planes. For `interleaved_channels()`.
  int interleaved_channels = 0;
};

/// A parsed schedule file: its loops, branches and `param`s not yet evaluated. Mistakes throw an Error whose text has
/// file:line:column, a caret and a hint.
class ScheduleFile {
 public:
  struct Param {
    std::string name;
    Term value;                 ///< In the context given.
    std::vector<Term> choices;  ///< The values that a tuner may try.
  };

  static ScheduleFile read(const std::filesystem::path& path);
  static ScheduleFile parse(std::string text, std::string name = "<schedule>");

  /// The comment that opens the file, as one line.
  std::string summary() const;
  /// The conditions of its `requires` statements, as written.
  std::vector<std::string> requirements() const;
  bool applies(const ScheduleContext& context) const;
  std::vector<std::string> param_names() const;
  std::vector<Param> params(const ScheduleContext& context) const;

  /// Throws if the file does not apply.
  Schedule evaluate(const ScheduleContext& context = {}) const;

 private:
  struct Syntax;
  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace weft
