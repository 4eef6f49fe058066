#include "dsl/tools/export/export.h"

#include <weft/compile.h>

#include <algorithm>

#include "dsl/kernel/algorithm/generator.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/generator_file.h"
#include "dsl/kernel/compile/version.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/workarounds/inline_deep.h"
#include "dsl/kernel/schedule/writer.h"
#include "dsl/tools/export/autoscheduler.h"
#include "dsl/tools/export/write_schedule.h"
#include "runtime/cache/cache.h"
#include "runtime/io/file.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {

WEFT_WIRE_FIELDS(AutoscheduleOptions, name, shapes, scalars, parallelism, beam_size)

namespace {

/// What is left of a Draft once it is complete.
struct Exported {
  Schedule schedule;
  std::vector<std::string> notes;
};
WEFT_WIRE_FIELDS(Exported, schedule, notes)

[[noreturn]] void fail_export(const Algorithm& algorithm, const Halide::Error& error) {
  fail(Error::bad_generator, "{}: {}", algorithm.name(), message_of(error));
}

bool may_be_ignored(const Directive& directive) {
  return directive.name == "fold_storage" || directive.name == "prefetch";
}

bool points_at(const Error& error, const Directive& directive) {
  const auto starts_at = [&](const Span& span) {
    return span.source == error.span().source && span.begin == error.span().begin;
  };
  return starts_at(directive.span) || std::ranges::any_of(directive.arguments, starts_at, &Term::span);
}

/// Halide passes over a fold or a prefetch that it has no use for, where Weft refuses it. Only lowering can tell which.
Exported drop_ignored(const Algorithm& algorithm, Exported exported) try {
  Schedule& schedule = exported.schedule;
  while (std::ranges::any_of(schedule.directives, may_be_ignored)) {
    schedule = ScheduleFile::parse(to_string(schedule)).evaluate();
    try {
      ScheduledGraph scheduled = apply_schedule(algorithm, schedule, algorithm.state().options.target);
      inline_deep(scheduled);
      check_loop_nest(scheduled);
      break;
    } catch (const Error& error) {
      const auto blamed = std::ranges::find_if(schedule.directives, [&](const Directive& directive) {
        return may_be_ignored(directive) && points_at(error, directive);
      });
      if (blamed == schedule.directives.end()) break;  // Compiling it will say the same.
      exported.notes.push_back(fmt::format("{}.{}, since {}", to_string(blamed->subject), blamed->name, error.cause()));
      schedule.directives.erase(blamed);
    }
  }
  return exported;
} catch (const Halide::Error& error) {
  fail_export(algorithm, error);
}

/// The directives, and then a comment for each that was left out.
std::string body_of(const Algorithm& algorithm, const Exported& draft) {
  const auto print = [](const Exported& exported) {
    ScheduleWriter out;
    out.include(exported.schedule);
    for (const std::string& note : exported.notes) out.comment("Left out: " + note + ".");
    return out.text();
  };
  if (std::ranges::none_of(draft.schedule.directives, may_be_ignored)) return print(draft);
  const std::string key =
      fmt::format("export\n{}\n{} {}\n{}{}", compiler_version, algorithm.state().fingerprint,
                  algorithm.state().options.target.halide(), to_string(draft.schedule), fmt::join(draft.notes, "\n"));
  const CacheEntry entry = cached_folder(key, [&](const std::filesystem::path& folder) {
    write_file(folder / "schedule", print(Worker().run<drop_ignored>(compile_limits(), algorithm, draft)));
  });
  return read_file(entry.path() / "schedule", std::size_t{1} << 30);
}

/// Makes a file of what `write` gives. If a worker ends on the way, the error blames `author`.
std::string export_text(const Algorithm& algorithm, const std::string& author, const std::string& summary,
                        const std::function<Exported()>& write) try {
  ScheduleWriter out;
  out.comment(summary);
  return out.text() + requirement_of(algorithm.state().options.target) + body_of(algorithm, write());
} catch (const WorkerFailure& failure) {
  if (failure.code() == Error::crash) fail(Error::crash, "{} crashed on {}", author, algorithm.name());
  throw Error(failure.code(), fmt::format("{} passed the limit on time or memory", author),
              "WEFT_COMPILE_SECONDS sets the time limit");
}

GeneratorRun run_with_schedule(const Algorithm::State& state) {
  try {
    return run_generator(state.generator, state.options, /*expect_autoscheduler=*/false);
  } catch (const Error& error) {
    throw Error(Error::bad_generator, error.cause(),
                "Halide refuses the generator's own schedule; mend it, or replace it with -s");
  }
}

Exported write_own(const Algorithm& algorithm) try {
  const Algorithm::State& state = algorithm.state();
  const GeneratorRun run = run_with_schedule(state);
  const std::optional<Correspondence> match = correspond(run.graph, state.graph);
  if (!match) {
    throw Error(Error::bad_generator, fmt::format("{} defines another algorithm each time that it runs", state.name),
                "give a schedule with -s");
  }
  Draft draft = write_schedule(state, run.graph, *match);
  draft.notes.insert(draft.notes.end(), run.left_out.begin(), run.left_out.end());
  return {draft.schedule, draft.notes};
} catch (const Halide::Error& error) {
  fail_export(algorithm, error);
}

Exported write_own_from_file(const std::filesystem::path& folder, const Algorithm& algorithm) {
  load_built_generators(folder);
  return write_own(algorithm);
}

Exported write_automatic(const Algorithm& algorithm, const AutoscheduleOptions& options) try {
  const FuncGraph graph = run_autoscheduler(algorithm.state(), options);
  const std::optional<Correspondence> match = correspond_by_name(graph, algorithm.state().graph);
  if (!match) {
    throw Error(Error::bad_argument,
                fmt::format("{} factors a reduction in a way that Weft cannot export", options.name),
                "try another autoscheduler");
  }
  const Draft draft = write_schedule(algorithm.state(), graph, *match);
  return {draft.schedule, draft.notes};
} catch (const Halide::Error& error) {
  fail_export(algorithm, error);
}

}  // namespace

std::string export_own_schedule(const Algorithm& algorithm) {
  const std::string summary = fmt::format("The schedule that the generator {} gives itself.", algorithm.name());
  return export_text(algorithm, "the generator's own schedule", summary, [&] {
    // A worker lacks the generators that are linked into the host. They run here, as they did to make the algorithm.
    const std::optional<std::filesystem::path> folder = folder_of_generator(algorithm.state().generator);
    return folder ? Worker().run<write_own_from_file>(compile_limits(), *folder, algorithm) : write_own(algorithm);
  });
}

std::string export_autoschedule(const Algorithm& algorithm, const AutoscheduleOptions& given) {
  constexpr int patient_seconds = 1800;  // A beam search takes minutes on a large pipeline.
  const AutoscheduleOptions options = completed(given, algorithm);
  const std::string summary = fmt::format("The schedule that {} gives {}, for a parallelism of {}.", options.name,
                                          algorithm.name(), options.parallelism);
  return export_text(algorithm, options.name, summary, [&] {
    return Worker().run<write_automatic>(compile_limits(patient_seconds), algorithm, options);
  });
}

std::string requirement_of(const Target& target) {
  ScheduleWriter out;
  out.require({target.api() == Target::Api::cpu ? "cpu" : target.api() == Target::Api::cuda ? "cuda" : "opencl"});
  return out.text();
}

ScheduleFile own_schedule(const Algorithm& algorithm) {
  return ScheduleFile::parse(export_own_schedule(algorithm), "<own schedule>");
}

Schedule autoschedule(const Algorithm& algorithm, const AutoscheduleOptions& options) {
  return ScheduleFile::parse(export_autoschedule(algorithm, options), "<" + options.name + ">")
      .evaluate(schedule_context(algorithm, algorithm.state().options.target));
}

}  // namespace weft
