#include "dsl/kernel/compile/generator_file.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <weft/describe.h>

#include <regex>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/registry.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/cxx_build.h"
#include "runtime/kernel/library.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// The file, and the generator's name if one is given.
std::pair<std::string, std::string> split_pipeline(const std::string& pipeline) {
  const std::size_t colon = pipeline.rfind(':');
  std::error_code ignored;
  if (colon == std::string::npos || pipeline.find_first_of("./", colon) != std::string::npos ||
      fs::exists(pipeline, ignored)) {
    return {pipeline, ""};
  }
  return {pipeline.substr(0, colon), pipeline.substr(colon + 1)};
}

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, &std::free);
  return name ? name.get() : symbol;
}

/// A file that this process has loaded. Its entries are kept, since workers read them.
struct LoadedFile {
  CxxBuild build;
  CacheEntry entry;
  std::vector<std::string> keys;
  std::vector<CacheEntry> externs;
};

/// By the name of the entry's folder. Hold `lock_generators`.
std::map<std::string, LoadedFile>& loaded_files() {
  static std::map<std::string, LoadedFile> files;
  return files;
}

/// Null for a generator that came from no file. Hold `lock_generators`.
LoadedFile* file_of(const std::string& key) {
  for (auto& [tag, file] : loaded_files()) {
    if (std::ranges::count(file.keys, key) > 0) return &file;
  }
  return nullptr;
}

/// Whether the algorithm calls a function that Halide does not supply.
bool calls_users_functions(const FuncGraph& graph) {
  bool found = false;
  for (const ir::Function& func : graph.funcs) {
    found |= func.has_extern_definition();
    for_each_node<ir::Call>(func, [&](const ir::Call* call) {
      static const std::regex halides(
          "_?halide_.*|(a?(sin|cos|tan)h?|atan2|exp|log|pow|sqrt|floor|ceil|round|trunc|is_(nan|inf|finite)|nan|"
          "(neg_)?inf|fast_inverse(_sqrt)?)_f(16|32|64)");
      found |= call->is_extern() && !std::regex_match(call->name, halides);
    });
  }
  return found;
}

/// Runs a user's C++ in a worker. If it crashes or never ends, throws an Error that says so of `what`.
template <auto job, class... Arguments>
void run_user_code(const std::string& what, const Arguments&... arguments) try {
  Worker().run<job>(compile_limits(), arguments...);
} catch (const WorkerFailure& failure) {
  throw Error(Error::bad_generator,
              fmt::format("{} {}", what,
                          failure.code() == Error::crash ? "crashed or exited" : "passed the limit on time or memory"),
              "the fault is in the generator's own C++");
}

void take_step(const fs::path& folder, GeneratorStep step, const std::string& key, const GeneratorOptions& options) {
  load_built_generators(folder);
  try {
    if (step == GeneratorStep::param_names) generator_param_names(key);
    if (step == GeneratorStep::input_names) generator_input_names(key, options);
    if (step == GeneratorStep::algorithm) static_cast<void>(Algorithm(key, options));
  } catch (const std::exception&) {
    return;  // The host meets the same exception when it takes the step itself.
  }
}

std::vector<std::string> load(const std::string& file, const CxxBuild& build) {
  const CacheEntry entry = build.generators();
  const auto lock = lock_generators();
  const std::string tag = entry.path().filename();
  if (const auto loaded = loaded_files().find(tag); loaded != loaded_files().end()) {
    loaded->second.entry = entry;  // The earlier one may be in a cache that has since been deleted.
    loaded->second.build = build;
    return loaded->second.keys;
  }
  try {
    run_user_code<load_built_generators>(file + ", on being loaded,", entry.path());
  } catch (const Error& error) {
    if (error.code() != Error::bad_file) throw;
    explain_undefined_symbol(file, error);
    throw Error(Error::bad_generator, error.cause(), error.hint());
  }
  return loaded_files().emplace(tag, LoadedFile{build, entry, load_built_generators(entry.path())}).first->second.keys;
}

}  // namespace

std::vector<std::string> load_built_generators(const fs::path& folder) {
  // Halide's Funcs outlive any point at which the code that made them could be unloaded.
  static auto& libraries = *new std::vector<Library>();
  // A generator leaves Halide's symbols to the loader, and Python loads its modules' libraries with RTLD_LOCAL.
  if (dlopen(halide_library().c_str(), RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD) == nullptr)
    fail_internal("cannot share Halide with a generator");
  return adopt_generators(folder.filename(), [&] { libraries.emplace_back(folder / "generator.so"); });
}

std::optional<fs::path> folder_of_generator(const std::string& key) {
  const auto lock = lock_generators();
  const LoadedFile* file = file_of(key);
  return file ? std::optional(file->entry.path()) : std::nullopt;
}

Algorithm with_externs(const Algorithm& algorithm) {
  const auto lock = lock_generators();
  LoadedFile* file = file_of(algorithm.state().generator);
  if (!file || !calls_users_functions(algorithm.state().graph)) return algorithm;
  const CacheEntry entry = file->build.externs();
  if (std::ranges::count(file->externs, entry.path(), &CacheEntry::path) == 0) file->externs.push_back(entry);
  auto state = std::make_shared<Algorithm::State>(algorithm.state());
  state->extern_archive = entry.path() / "externs.a";
  state->libraries = file->build.libraries();
  state->fingerprint += " externs " + entry.path().filename().string();
  return Algorithm(std::move(state));
}

void explain_undefined_symbol(const std::string& user, const Error& error) {
  const std::string mark = "undefined symbol: ";  // As the loader words it.
  const std::size_t symbol = error.cause().find(mark);
  if (symbol == std::string::npos) return;
  throw Error(
      Error::bad_generator,
      fmt::format("{} uses {}, which it does not define", user, demangled(error.cause().substr(symbol + mark.size()))),
      "name the file that defines it with --source, or its library with -l");
}

void rehearse_generator(const std::string& what, GeneratorStep step, const std::string& key,
                        const GeneratorOptions& options) {
  if (const auto folder = folder_of_generator(key)) run_user_code<take_step>(what, *folder, step, key, options);
}

bool is_generator_file(const std::string& pipeline) { return pipeline.find_first_of("./") != std::string::npos; }

std::string load_generator_file(const std::string& pipeline, const std::vector<std::string>& includes,
                                const CxxOptions& options) {
  const auto [file, chosen] = split_pipeline(pipeline);
  std::vector<std::string> names;
  const std::vector<std::string> keys = load(file, CxxBuild(file, includes, options));
  for (const std::string& key : keys) {
    if (names.emplace_back(generator_name(key)) == chosen || (chosen.empty() && keys.size() == 1)) return key;
  }
  if (keys.empty())
    throw Error(Error::bad_generator, fmt::format("{} registers no generator", file),
                "add HALIDE_REGISTER_GENERATOR(Class, name)");
  if (!chosen.empty())
    throw Error(Error::bad_argument, fmt::format("{} has no generator called '{}'", file, chosen),
                suggest(chosen, names, "generators"));
  throw Error(Error::bad_argument, fmt::format("{} has several generators: {}", file, fmt::join(names, ", ")),
              fmt::format("choose one, as in {}:{}", file, names[0]));
}

}  // namespace weft
