#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <random>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/term.h"
#include "tests/kernel/schedule/shorthand.h"

namespace weft::test {
namespace {

/// Makes valid schedules straight from the directive table, without the parser.
class RandomSchedules {
 public:
  Schedule next() {
    funcs_ = {"f", "stage_1", "param", "target", "odd name", "for"};
    Schedule schedule;
    Term subject;
    const DirectiveSpec* previous = nullptr;
    for (int i = 0; i < 12; ++i) {
      const DirectiveSpec& spec = pick(directive_table());
      if (!previous || previous->subject != spec.subject || below(3) == 0) subject = subject_of(spec.subject);
      previous = &spec;
      Directive directive{subject, std::string(spec.name)};
      for (const ParamSpec& param : pick(spec.overloads)) {
        if (param.optional && below(2) == 0) break;
        directive.arguments.push_back(argument(param.kind, param.enumeration));
      }
      if (spec.makes_result) directive.result = funcs_.emplace_back("made" + std::to_string(i));
      schedule.directives.push_back(directive);
    }
    return schedule;
  }

 private:
  using Words = std::vector<std::string>;

  int below(std::size_t count) { return static_cast<int>(random_() % count); }

  template <class Items>
  std::ranges::range_reference_t<const Items> pick(const Items& items) {
    return items[below(items.size())];
  }

  Term any_func() { return name_term(pick(funcs_)); }
  Term any_var() { return name_term(pick(Words{"x", "r.x", "r$y", "__outermost", "cast", "a..b", "9", "Heap.x"})); }

  Term subject_of(SubjectKind kind) {
    if (kind == SubjectKind::dimension)
      return method_term("dim", {subject_of(SubjectKind::buffer), integer_term(below(3))});
    if (kind == SubjectKind::func || kind == SubjectKind::product || below(2) == 0) return any_func();
    if (kind == SubjectKind::buffer) return method_term("output_buffer", {any_func()});
    return method_term("update", {any_func(), integer_term(below(3))});
  }

  Term operand(int depth) {
    switch (below(8)) {
      case 0: return integer_term(-1 - below(9));
      case 1: return integer_term(std::numeric_limits<std::int64_t>::min());
      case 2: return real_term(std::ldexp(below(1000) - 499.5, below(200) - 100));
      default: return symbolic(depth);
    }
  }

  Term symbolic(int depth) {
    switch (depth == 0 ? below(2) : below(9)) {
      case 0: return any_var();
      case 1: return method_term("extent", {subject_of(SubjectKind::dimension)});
      case 2: return call_term(pick(Words{"!", "abs"}), {symbolic(depth - 1)});
      case 3: return call_term("cast", {name_term(pick(Words{"u8", "bool", "f32"})), symbolic(depth - 1)});
      case 4: return call_term("select", {symbolic(depth - 1), operand(depth - 1), operand(depth - 1)});
      case 5: return call_term(pick(Words{"%", "&&", "||"}), {symbolic(depth - 1), symbolic(depth - 1)});
      case 6: return call_term(pick(Words{"-", "*", "<"}), {operand(depth - 1), symbolic(depth - 1)});
      default:
        return call_term(pick(Words{"+", "-", "/", ">=", "==", "min"}), {symbolic(depth - 1), operand(depth - 1)});
    }
  }

  Term argument(ParamKind kind, std::string_view enumeration) {
    using enum ParamKind;
    const auto two = [&](ParamKind item) {
      return list_term({argument(item, enumeration), argument(item, enumeration)});
    };
    switch (kind) {
      case var:
      case new_var: return any_var();
      case vars:
      case new_vars: return two(var);
      case func: return any_func();
      case funcs: return two(func);
      case stage: return subject_of(SubjectKind::stage);
      case level: return below(2) == 0 ? call_term("root", {}) : call_term("LoopLevel", {any_func(), any_var()});
      case size:
      case integer: return below(2) == 0 ? integer_term(1 + below(99)) : call_term("*", {symbolic(2), operand(2)});
      case sizes: return two(size);
      case integers: return two(integer);
      case condition: return symbolic(4);
      case flag: return boolean_term(below(2) == 0);
      case text:
        return string_term({static_cast<char>(below(256)), '1', '"', '\\', '\n', static_cast<char>(below(256))});
      case choice: return name_term(pick(find_enumeration(enumeration)->enumerators));
      case choices: return two(choice);
      case var_pairs: return list_term({two(var)});
      case var_choices: break;
    }
    return list_term({list_term({any_var(), argument(choice, enumeration)})});
  }

  std::mt19937 random_{1};
  Words funcs_;
};

TEST_CASE("printed text evaluates to an equal schedule") {
  RandomSchedules schedules;
  for (int i = 0; i < 300; ++i) {
    const Schedule schedule = schedules.next();
    const std::string text = to_string(schedule);
    CAPTURE(text);
    REQUIRE(evaluated(text) == schedule);
  }
}

TEST_CASE("the deepest value prints within the limit on nesting") {
  const Schedule schedule = evaluated("auto e = n; for (int i = 0; i < 63; ++i) e = n - e; f.specialize(e);");
  CHECK(evaluated(to_string(schedule)) == schedule);
}

TEST_CASE("long chains wrap") {
  CHECK(printed(repeat("f.vectorize(x, 1000);", 6)) ==
        "f" + repeat(".vectorize(x, 1000)", 5) + "\n    .vectorize(x, 1000);\n");
}

TEST_CASE("a mutated file evaluates or is refused") {
  const std::string original = R"(// Everything once.
requires cpu, f32 || !f16;
param strip = 8 in {4, 8}; param n = 2 in 1..3; param tail = TailStrategy::GuardWithIf;
const int vec = natural_vector_size<float>() * 0x2 / (n << 1); Var xo("xo"), xi;
auto packed = b.in(f).compute_at({f, r.x}).tile({x, y}, {xi, yi}, {vec, strip}, tail);
for (auto g : {packed, stage[n - 1]}) { if (n > 1 && true) g.gpu_blocks(x, y, CUDA); else g.store_in(Stack); }
f.update().specialize(input.dim(0).extent() % 4 == cast<int>(1.5f) ? a : !b).specialize_fail("no\n");
/* Last. */ f.update(1).rfactor({{r.x, u}}).store_at(LoopLevel::root()); fast_math();)";
  REQUIRE(evaluated(original).directives.size() == 10);
  std::mt19937 random(2);
  int accepted = 0;
  for (int i = 0; i < 4000; ++i) {
    std::string text = original;
    for (std::size_t edits = 1 + random() % 2; edits > 0; --edits) {
      const std::size_t at = random() % text.size();
      const std::size_t removed = random() % 4;
      const std::size_t from = random() % original.size();
      text.replace(at, removed,
                   i % 4 == 0 ? std::string(1, static_cast<char>(random())) : original.substr(from, random() % 5));
    }
    CAPTURE(text);
    Schedule schedule;
    const std::string message = error_of([&] { schedule = evaluated(text); });
    if (message == "no error") {
      ++accepted;
      REQUIRE(evaluated(to_string(schedule)) == schedule);
    } else {
      REQUIRE(message.starts_with("s:"));
    }
  }
  CHECK(accepted > 100);
}

}  // namespace
}  // namespace weft::test
