#include <weft/schedule.h>

#include <optional>

#include "dsl/kernel/schedule/evaluator.h"
#include "dsl/kernel/schedule/parser.h"
#include "runtime/support/encoding.h"
#include "tests/fuzz/fuzz.h"

void weft::fuzz::try_input(const std::string& input) {
  std::optional<ScheduleFile> file;
  if (!accepts([&] { file = ScheduleFile::parse(input); })) return;
  require(file->summary().find('\n') == std::string::npos, "a summary is one line");

  const ScheduleContext context{.features = {"cpu", "cuda", "gpu", "sm_90a", "f16"},
                                .constants = {{"stages", "3"}, {"stage.size", "3"}},
                                .params = {{"strip", "48"}}};
  // Many inputs loop for ever, and following each to the real limit would take all the time.
  constexpr std::size_t iterations = 40;
  const auto source = std::make_shared<const Source>(Source{"s", decode_text(input)});
  if (!accepts([&] { evaluate_schedule(parse_statements(source), context, iterations); })) return;

  require(file->params(context).size() == file->param_names().size(), "every param has a value");
  Schedule schedule;
  if (!accepts([&] { schedule = file->evaluate(context); })) return;
  const std::string printed = to_string(schedule);
  if (printed.size() > schedule_limits::file_bytes) return;
  require(ScheduleFile::parse(printed).evaluate() == schedule, "this evaluates to what was printed:\n" + printed);
}
