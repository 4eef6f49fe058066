// The commands and flags of `weft`.

#include <fmt/ranges.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/suggest.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <span>

#include "apps/exit_status.h"
#include "apps/weft/commands.h"

namespace weft::cli {
namespace {

/// Adds the flags that commands share, a group at a time.
class Command {
 public:
  Command(CLI::App& parent, Options& options, const std::string& name, Action action, const std::string& summary,
          const std::string& example)
      : app_(parent.add_subcommand(name, summary)), options_(options) {
    app_->footer("Example:\n  " + example)->callback([&options, action] { options.action = action; });
  }

  CLI::App* operator->() const { return app_; }

  Command& pipeline(bool required = true) {
    app_->add_option("pipeline", options_.pipeline, "A built-in pipeline's name, or a generator's .cpp file")
        ->required(required);
    repeated("-I", options_.includes, "A folder to search for the headers of a generator's file");
    repeated("--source", options_.cxx.sources, "Another C++ or C file to build with a generator's file");
    repeated("-l", options_.cxx.libraries, "A library to link with it, by name or by path");
    repeated("-L", options_.cxx.library_folders, "A folder to search for libraries");
    repeated("--cxxflag", options_.cxx.flags, "An argument for the C++ compiler, as in --cxxflag=-DNDEBUG");
    target();
    app_->add_option("--type", options_.type, "The element type of random inputs; f32 unless said");
    app_->add_option("--interleaved", options_.interleaved,
                     "The images' interleaved channels, or 0 for planes; by default as in the first image given");
    repeated("-D", options_.defines, "NAME=VALUE: a generator parameter, a scalar input or a schedule's param");
    return *this;
  }

  Command& sweeps() {
    CLI::Option* define = app_->get_option("-D");
    define->description(define->get_description() + ". NAME=A,B,C gives a row for each value");
    return *this;
  }

  Command& target() {
    app_->add_option("--target", options_.target, "cpu (the default), cuda, opencl or a Halide target string");
    app_->add_option("--arch", options_.arch, "sm_80, sm_90a and so on; by default the GPU present, else sm_90a");
    return *this;
  }

  Command& graph() {
    app_->add_option("graph", options_.pipeline, "A graph's JSON file")->required();
    input_files("FILE, or NAME=FILE: a .npy or .safetensors file");
    app_->add_option("--type", options_.type, "The element type of random inputs; f32 unless said");
    repeated("-D", options_.defines, "SYMBOL=VALUE: a symbolic dimension of random inputs");
    return passes();
  }

  Command& passes() {
    app_->add_option_function<std::string>(
        "--passes", [&options = options_](const std::string& names) { options.passes = names; },
        "The passes to run, in order, with commas between; or none");
    repeated("--disable-pass", options_.disabled_passes, "A pass to leave out; it may be one of those for the target");
    fast_math("Allow rewrites and kernels that round differently");
    app_->add_flag("--always-fold-norm-weight", options_.always_fold_norm_weight,
                   "Fold a norm's gain into 16-bit and shared weights too");
    return *this;
  }

  Command& fusion() {
    app_->add_flag("--relaxed-math", options_.relaxed_math,
                   "Round as PyTorch's compiler does, which is a part of --fast-math");
    app_->add_flag("--no-fusion", options_.no_fusion, "Make each op a kernel of its own");
    app_->add_option("--schedules", options_.schedule_folder,
                     "A folder: each kernel's schedule file there is used, or written if it is missing");
    return *this;
  }

  Command& threads() {
    app_->add_option("--threads", options_.threads, "The thread count; one for each processor unless said")
        ->check(CLI::Range(1, 256));
    return *this;
  }

  Command& schedule(const std::string& help = "A schedule file, a shipped variant's name, default or auto") {
    repeated("-s,--schedule", options_.schedules, help);
    return *this;
  }

  Command& fast_math(const std::string& help = "Let the schedule auto round differently") {
    app_->add_flag("--fast-math", options_.fast_math, help);
    return *this;
  }

  Command& input_files(const std::string& help = "FILE, or NAME=FILE: a JPEG, PNG, .npy or .safetensors file") {
    repeated("-i,--input", options_.inputs, help);
    return *this;
  }

  Command& inputs() {
    input_files();
    repeated("--size", options_.sizes,
             "Seeded random inputs of WxH or WxHxC; for a GEMM, MxNxK or BxMxNxK; for attention, BxHxTxD. NAME=WxH "
             "sizes one input, and can be repeated");
    repeated("--output-size", options_.output_sizes, "WxH, or NAME=WxH: an output's size, where no input gives it");
    return threads();
  }

  Command& outputs(const std::string& help = "FILE, or NAME=FILE: where to write an output") {
    repeated("-o,--output", options_.outputs, help);
    return *this;
  }

  Command& budget() {
    app_->add_option("--budget", options_.budget, "The time for everything, such as 90s or 5m; 60s unless said");
    return *this;
  }

  Command& json() {
    app_->add_flag("--json", options_.json, "Print the result as JSON");
    return *this;
  }

  Command& html() {
    app_->add_option("--html", options_.html, "Write a report with pictures to this file");
    return *this;
  }

 private:
  void repeated(const std::string& flag, std::vector<std::string>& values, const std::string& help) {
    app_->add_option(flag, values, help)->allow_extra_args(false)->type_name("TEXT");
  }

  CLI::App* app_;
  Options& options_;
};

void add_graph_commands(CLI::App& app, Options& options) {
  CLI::App& graph = *app.add_subcommand("graph", "Rewrite, plan, run or tune a tensor graph")->require_subcommand(1);
  graph.footer("Example:\n  weft graph run layer.json -i x.npy -o y.npy");
  Command(graph, options, "passes", graph_passes, "Show what each pass does to a graph",
          "weft graph passes layer.json --html passes.html")
      .graph()
      .target()
      .outputs("The file to write the rewritten graph to")
      .json()
      .html();
  Command(graph, options, "plan", graph_plan,
          "Show a graph's kernels, the bytes that they save and why each ends where it does",
          "weft graph plan layer.json --target cuda --type bf16")
      .graph()
      .fusion()
      .target()
      .json();
  Command run(graph, options, "run", graph_run, "Run a graph on tensors",
              "weft graph run layer.json -i x.npy -o y.npy");
  run.graph().fusion().target().threads().outputs().json();
  run->add_flag("--debug", options.debug, "Log the dispatcher's decision and its reason");
  CLI::Option* interpret =
      run->add_flag("--interpret", options.interpret, "Run the graph as written, on the reference interpreter");
  for (const char* flag : {"--target", "--arch", "--passes", "--disable-pass", "--fast-math",
                           "--always-fold-norm-weight", "--relaxed-math", "--no-fusion", "--schedules", "--debug"}) {
    interpret->excludes(flag);
  }
  Command tune(graph, options, "tune", graph_tune,
               "Search for faster fusions and schedules, and write them to a folder",
               "weft graph tune layer.json -D tokens=128 --schedules tuned --budget 5m");
  tune.graph().fusion().target().threads().budget().json().html();
  tune->get_option("--schedules")
      ->required()
      ->description("The folder to write. Tuned and edited files there are kept");
}

void add_run_command(CLI::App& app, Options& options) {
  Command command(
      app, options, "run", run, "Run a pipeline, or a bundle's folder, on images or tensors",
      "weft run blur -s strips -i photo.png -o soft.png\n  weft run blur -i photos -o blurred --quality 90");
  command.pipeline()
      .schedule()
      .fast_math()
      .inputs()
      .outputs("FILE, or NAME=FILE: where to write an output; a folder if -i is")
      .json();
  CLI::Option* input = command->get_option("--input");
  input->description(input->get_description() + ", or a folder of pictures");
  command->add_option("--quality", options.quality, "Of the JPEG files written, from 1 to 100; 95 unless said");
  command->add_flag("--profile", options.profile, "Give each Func's time and memory");
}

void add_export_command(CLI::App& app, Options& options) {
  Command command(app, options, "export", export_schedule,
                  "Write a generator's own schedule or an autoscheduler's as a file, or any schedule as Halide C++",
                  "weft export my_generator.cpp -o my.sched\n  weft export my_generator.cpp -s my.sched --cpp");
  command.pipeline().schedule().fast_math().inputs().outputs("The file to write; standard output if none");
  command->add_option("--auto", options.autoscheduler, "Adams2019, Mullapudi2016, Li2018 or Anderson2021");
  command->add_flag("--cpp", options.cpp, "Write C++ to paste into a generator that has no Weft in it");
}

void add_tune_command(CLI::App& app, Options& options) {
  Command tune(app, options, "tune", tune_schedule, "Search for the fastest schedule, and write it as a file",
               "weft tune blur --size 2048x2048 --budget 60s -o best.sched");
  tune.pipeline().inputs().outputs("The schedule file to write; standard output if none").json().html();
  tune.schedule("Search only the params of this file or shipped variant");
  tune->add_option("--pin", options.pins,
                   "A partial schedule, whose lines are kept while the search fills in the rest");
  CLI::Option* size = tune->get_option("--size");
  size->description(size->get_description() + ". Several sizes give one schedule for them all");
  tune.budget().fast_math("Allow schedules that round differently");
  tune->add_option("--log", options.log, "A JSON-lines file of the candidates; if it exists, the search resumes");
  tune->add_flag("--no-shipped", options.no_shipped,
                 "Start from neither the shipped schedules nor the generator's own");
}

void add_compile_command(CLI::App& app, Options& options) {
  Command compile(app, options, "compile", compile_bundle,
                  "Write a pipeline or a graph as libraries and a C header, for any program to call",
                  "weft compile blur -s strips --type u8 --target x86-64-v3,x86-64-v1 -o bundles/blur");
  compile.pipeline()
      .schedule()
      .input_files("FILE, or NAME=FILE: a sample input, which gives its type and rank")
      .outputs("The folder to write")
      .passes()
      .fusion()
      .json();
  compile->add_option("--name", options.name,
                      "Of the C function and the libraries; the pipeline's or the file's unless said");
  compile->get_option("pipeline")
      ->description("A built-in pipeline's name, a generator's .cpp file or a graph's .json file");
  compile->get_option("--type")->description("The element type of inputs that leave it open; f32 unless said");
  compile->get_option("--target")
      ->description(
          "cpu (this processor), cuda, opencl, x86-64-v1 to x86-64-v4 or a Halide target string. Of several, with "
          "commas between, each run takes the first that it can");
}

void add_cache_commands(CLI::App& app, Options& options) {
  CLI::App& cache = *app.add_subcommand("cache", "Show or clear the kernel cache")->require_subcommand(1);
  cache.footer("Example:\n  weft cache stats");
  Command(cache, options, "stats", show_cache, "Show the cache's folder, entries and size", "weft cache stats --json")
      .json();
  Command(cache, options, "clear", empty_cache, "Remove the entries that are not in use", "weft cache clear").json();
}

/// Refuses a misspelt command with a hint, and a missing one with the choices.
void check_command(const CLI::App& app, std::span<const char* const> words, const std::string& parent) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (names.empty()) return;
  if (words.empty() && !parent.empty())
    throw Error(Error::bad_argument, fmt::format("weft {}needs a command", parent),
                fmt::format("the commands are {}", fmt::join(names, ", ")));
  if (words.empty() || words[0][0] == '-') return;
  const std::string word = words[0];
  if (std::ranges::count(names, word) == 0) {
    throw Error(Error::bad_argument, fmt::format("there is no command '{}{}'", parent, word),
                suggest(word, names, "commands"));
  }
  check_command(*app.get_subcommand(word), words.subspan(1), parent + word + " ");
}

int dispatch(int argc, const char* const* argv) {
  Options options;
  std::vector<std::string> compared;
  CLI::App app("Runs Halide algorithms under schedule files, and tensor graphs as fused kernels.", "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.footer("Examples:\n  weft run blur -i photo.png -o soft.png\n  weft compare --help");
  app.require_subcommand(1);

  Command(app, options, "list", list, "List the pipelines, or one's arguments, Funcs, Vars and schedules",
          "weft list blur")
      .pipeline(/*required=*/false)
      .json();
  add_run_command(app, options);
  Command(app, options, "compare", compare, "Time schedules side by side and check their outputs",
          "weft compare blur root strips -D strip=16,32,64 --size 2048x2048")
      .pipeline()
      .sweeps()
      .schedule()
      .fast_math()
      .inputs()
      .json()
      .html()
      ->add_option("schedules", compared, "Schedule files or shipped variants; all that ship for the target if none")
      // With extra arguments allowed, CLI11 reads a word in brackets as a list. So this one expects every word, and
      // makes do with those that come.
      ->take_all()
      ->expected(argc, -1)
      ->allow_extra_args(false);
  Command(app, options, "explain", explain,
          "Count a schedule's work and memory, and warn of slow choices, without running it",
          "weft explain blur -s strips --size 4096x4096")
      .pipeline()
      .schedule()
      .fast_math()
      .inputs()
      .json()
      .html()
      ->add_option("--show", options.show, "Print the code instead: loops, c, stmt, cuda, ptx, passes or after:PASS");
  Command(app, options, "check", check, "Run a schedule against the reference at awkward sizes",
          "weft check blur -s my.sched")
      .pipeline()
      .schedule()
      .fast_math()
      .inputs()
      .json()
      ->add_flag("--static-only", options.static_only, "Stop after compiling, which needs no GPU");
  add_export_command(app, options);
  add_tune_command(app, options);
  add_compile_command(app, options);
  add_graph_commands(app, options);
  add_cache_commands(app, options);

  if (argc > 1) check_command(app, std::span(argv + 1, argc - 1), "");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help();
    return app.exit(error) == 0 ? 0 : static_cast<int>(Error::Kind::bad_input);
  }
  options.schedules.insert(options.schedules.end(), compared.begin(), compared.end());
  set_thread_count(options.threads);
  return options.action(options);
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] { return weft::cli::dispatch(argc, argv); });
}
