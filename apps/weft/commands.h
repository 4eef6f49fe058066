#pragma once

#include <weft/cxx_options.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::cli {

struct Options;

/// Carries out a command, and returns its exit status.
using Action = int (*)(const Options& options);

/// The command line, as it was typed.
struct Options {
  Action action = nullptr;
  std::string pipeline;  ///< Or the file of a graph, or the folder of a bundle.
  std::vector<std::string> schedules;
  std::string target = "cpu";
  std::string arch;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> sizes;
  std::vector<std::string> output_sizes;
  std::string type;
  std::vector<std::string> defines;
  std::vector<std::string> includes;
  CxxOptions cxx;
  int threads = 0;
  bool json = false;
  std::string html;
  bool profile = false;  ///< run
  std::optional<int> interleaved;
  std::optional<int> quality;  ///< run
  std::string show;            ///< explain
  bool static_only = false;    ///< check
  std::string autoscheduler;   ///< export
  bool cpp = false;            ///< export
  std::string budget = "60s";  ///< tune
  std::string log;             ///< tune
  std::string pins;            ///< tune
  bool no_shipped = false;     ///< tune
  std::string name;            ///< compile

  std::optional<std::string> passes;  ///< Names with commas between, or "none".
  std::vector<std::string> disabled_passes;
  bool fast_math = false;
  bool always_fold_norm_weight = false;
  bool relaxed_math = false;
  bool no_fusion = false;       ///< graph plan and graph run
  std::string schedule_folder;  ///< graph plan and graph run
  bool interpret = false;       ///< graph run
  bool debug = false;           ///< graph run
};

/// The exit status when a check has found a difference. The others are those of Error::Kind.
inline constexpr int found_difference = 1;

int list(const Options& options);
int run(const Options& options);
int compare(const Options& options);
int explain(const Options& options);
int check(const Options& options);
int export_schedule(const Options& options);
int tune_schedule(const Options& options);
int compile_bundle(const Options& options);
int graph_passes(const Options& options);
int graph_plan(const Options& options);
int graph_run(const Options& options);
int graph_tune(const Options& options);
int show_cache(const Options& options);
int empty_cache(const Options& options);

/// Whether the argument names a folder, and is not also the name of a built-in pipeline.
bool is_bundle(const std::string& pipeline);

/// `weft run` on such a folder. Refuses the flags that the bundle has settled.
int run_bundle(const Options& options);

}  // namespace weft::cli
