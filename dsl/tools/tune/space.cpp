#include "dsl/tools/tune/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "dsl/kernel/schedule/parser.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft::tune {
namespace {

bool is_fast_math(const Directive& directive) { return directive.name == "fast_math"; }

/// Removes the top-level `fast_math();` statements. If it is also used elsewhere, the file becomes a flat list.
std::string without_fast_math(std::string text, const ScheduleContext& context) {
  const SyntaxTree tree = parse_statements(std::make_shared<const Source>(Source{"", text}));
  for (const Statement& statement : std::views::reverse(tree.statements)) {
    if (statement.kind != Statement::Kind::effect) continue;
    const Expression& call = statement.expressions[0];
    if (call.kind != Expression::Kind::call || call.text != "fast_math") continue;
    const std::size_t length = text.compare(call.span.end, 2, ";\n") == 0 ? 2 : text[call.span.end] == ';' ? 1 : 0;
    text.erase(call.span.begin, call.span.end - call.span.begin + length);
  }
  const ScheduleFile file = ScheduleFile::parse(text);
  Schedule schedule = file.evaluate(context);
  if (std::erase_if(schedule.directives, is_fast_math) == 0) return text;
  ScheduleWriter out;
  out.require(file.requirements());
  out.include(schedule);
  return out.text();
}

/// The gene is an index into the choices, or -1 for a default that is not among them. Returns nothing for the default.
std::optional<Term> choose(const ScheduleFile::Param& param, Chooser& chooser) {
  const auto found = std::ranges::find(param.choices, param.value);
  const int usual = found == param.choices.end() ? -1 : static_cast<int>(found - param.choices.begin());
  std::vector<int> places(param.choices.size() + (usual < 0 ? 1 : 0));
  std::iota(places.begin(), places.end(), std::min(usual, 0));
  const std::string gene = "param." + param.name;
  const int place =
      param.value.kind == Term::Kind::integer ? chooser.size(gene, places, usual) : chooser.option(gene, places, usual);
  return place == usual ? std::nullopt : std::optional(param.choices[place]);
}

}  // namespace

bool uses_fast_math(const Schedule& schedule) { return std::ranges::any_of(schedule.directives, is_fast_math); }

Space space_of_factors(const std::string& name, Schedule schedule, const std::string& opening,
                       const std::string& floats) {
  std::erase_if(schedule.directives, is_fast_math);
  return {name, [=](Chooser& chooser) {
            static const std::set<std::string> splitting = {"split", "tile", "vectorize", "parallel", "gpu_tile"};
            Schedule chosen = schedule;
            std::map<std::string, int> counts;
            for (Directive& directive : chosen.directives) {
              for (Term& argument : directive.arguments) {
                if (!splitting.contains(directive.name) || argument.kind != Term::Kind::integer) continue;
                const std::string subject = to_string(directive.subject);
                const int usual = static_cast<int>(argument.integer);
                std::vector<int> values = {usual, 2 * usual, 4 * usual};
                for (int less = usual; less % 2 == 0 && 4 * less > usual; less /= 2)
                  values.insert(values.begin(), less / 2);
                // Most small factors are vector widths, which seldom need changing.
                argument.integer = chooser.size(fmt::format("{}.factor{}", subject, counts[subject]++), values, usual,
                                                usual > 16 ? 1 : 0.15);
              }
            }
            return opening + (chooser.fast_math() ? floats : "") + to_string(chosen);
          }};
}

Start start_of(const std::string& name, const ScheduleFile& file, const ScheduleContext& context) {
  const Schedule usual = file.evaluate(context);
  if (!usual.directives.empty()) return {name, usual.directives.front().span.source->text};
  ScheduleContext unset = context;  // A value that the context sets has a span that is not in the file.
  unset.params.clear();
  return {name, file.param_names().empty() ? "" : file.params(unset).front().value.span.source->text};
}

Space space_of_file(const Start& start, const ScheduleContext& context) {
  if (start.text.empty()) return {start.name, [](Chooser&) { return ""; }};
  const ScheduleFile file = ScheduleFile::parse(start.text, start.name);
  const std::size_t count = file.param_names().size();
  return {start.name, [=](Chooser& chooser) {
            ScheduleContext chosen = context;
            std::map<std::string, std::string> values;
            for (std::size_t i = 0; i < count; ++i) {
              // Its choices may depend on the params before it.
              const ScheduleFile::Param param = file.params(chosen)[i];
              const std::optional<Term> value =
                  context.params.contains(param.name) ? param.value : choose(param, chooser);
              if (value) chosen.params[param.name] = values[param.name] = to_string(*value);
            }
            std::string text = with_values(start.text, values);
            if (!text.ends_with('\n')) text += '\n';
            if (start.keeps_floats) return text;
            const bool has_it = uses_fast_math(file.evaluate(chosen));
            if (chooser.fast_math(has_it)) return has_it ? text : text + "fast_math();\n";
            return has_it ? without_fast_math(text, context) : text;
          }};
}

}  // namespace weft::tune
