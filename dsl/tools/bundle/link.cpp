// Each bundle has its own copy of the runtime, so that it needs nothing of Weft and can be linked beside any other
// bundle or Halide library. Every symbol of that copy is prefixed with the bundle's name, and then hidden.

#include "dsl/tools/bundle/link.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <weft/run_program.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/compile/cxx_build.h"
#include "dsl/tools/bundle/c_source.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"
#include "runtime/support/location.h"

namespace weft::bundle {
namespace {

namespace fs = std::filesystem;

std::string run(const std::vector<std::string>& command) {
  const ProgramResult result = run_program(command);
  if (!result.succeeded)
    fail(Error::missing_dependency, "cannot link the bundle, as {} fails:\n{}", command[0], result.output);
  return result.output;
}

std::string c_compiler() {
  const char* chosen = std::getenv("WEFT_CC");
  return chosen && *chosen ? chosen : "cc";
}

fs::path runtime_object() {
  fs::path path = runtime_library().parent_path() / "weft/bundle.o";
  if (!fs::exists(path))
    throw Error(Error::missing_dependency, fmt::format("{} is missing", path.string()),
                "build the target weft_bundle_support, or install all of Weft");
  return path;
}

/// Compiles C source, with the object's folder on the assembler's search path for .incbin.
void compile_c(const fs::path& object, const std::string& source) {
  const fs::path file = fs::path(object).replace_extension(".c");
  write_file(file, source);
  run({c_compiler(), "-c", "-O1", "-fPIC", "-Xassembler", "-I", "-Xassembler", object.parent_path(), "-o", object,
       file});
}

struct Symbol {
  std::string name;
  char kind;
};

std::vector<Symbol> defined_symbols(const fs::path& object) {
  std::istringstream lines(run({"nm", "--defined-only", "--extern-only", "--portability", object}));
  std::vector<Symbol> symbols;
  for (std::string line; std::getline(lines, line);) {
    Symbol& symbol = symbols.emplace_back();
    std::istringstream(line) >> symbol.name >> symbol.kind;
  }
  return symbols;
}

bool is_halide_function(const Symbol& symbol) {
  return symbol.name.starts_with("halide_") && (symbol.kind == 'T' || symbol.kind == 'W');
}

bool is_in_library(const char* library, const std::string& name) {
  const std::unique_ptr<void, int (*)(void*)> handle(dlopen(library, RTLD_LAZY), dlclose);
  return handle && dlsym(handle.get(), name.c_str()) != nullptr;
}

/// Refuses an object that still calls libHalide, which a bundle's users do not have.
void check_needs_no_compiler(const fs::path& object) {
  std::istringstream lines(run({"nm", "--undefined-only", "--demangle", object}));
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t name = line.find("Halide::"); name != std::string::npos) {
      throw Error(Error::bad_generator,
                  fmt::format("the file that defines an extern function uses {}, and a bundle cannot hold libHalide",
                              line.substr(name)),
                  "move the function to a file with no Var or Func at namespace scope, and name that with --source");
    }
  }
}

std::string manifest_text(const BundleManifest& manifest) {
  using Json = nlohmann::ordered_json;
  Json json = {{"version", BundleManifest::version},
               {"name", manifest.name},
               {"targets", Json::array()},
               {"is_graph", manifest.is_graph}};
  if (manifest.cuda_release != 0) json["cuda_release"] = manifest.cuda_release;
  for (const Manifest& target : manifest.targets) json["targets"].push_back(Json::parse(to_json(target)));
  return json.dump(2) + "\n";
}

}  // namespace

void check_name(const std::string& name) {
  const char* hint = "choose another with --name";
  if (!is_c_identifier(name) || name.size() > 200 || is_cpp_keyword(name)) {
    throw Error(Error::bad_argument, fmt::format("'{}' cannot name a C function", name), hint);
  }
  const auto starts = [&](const char* prefix) { return (name + "_").starts_with(prefix); };
  if (starts("_") || starts("weft_bundle_") || starts("weft_kernel_"))
    throw Error(Error::bad_argument, fmt::format("the name {} is reserved", name), hint);
  if (is_in_library(LIBC_SO, name) || is_in_library(LIBM_SO, name)) {
    throw Error(Error::bad_argument, fmt::format("the C library has a function called {}", name), hint);
  }
}

void add_externs(Contents& contents, const Algorithm& algorithm) {
  const Algorithm::State& state = algorithm.state();
  if (state.extern_archive.empty() || std::ranges::count(contents.extern_archives, state.extern_archive) > 0) return;
  contents.extern_archives.push_back(state.extern_archive);
  contents.libraries.insert(contents.libraries.end(), state.libraries.begin(), state.libraries.end());
}

void link(const Contents& contents, const fs::path& folder) {
  const std::string& name = contents.manifest.name;
  const std::vector<std::string> exported = public_functions(name);
  const std::string prefix = "weft_bundle_" + name + ".";
  const fs::path runtime = runtime_object(), whole = folder / "whole.o", aliases = folder / "aliases.o";
  write_file(folder / "manifest.json", manifest_text(contents.manifest));
  const auto write_data = [&](const std::string& what, const std::string& bytes) {
    write_file(folder / (data_prefix + what), bytes);
  };
  write_data("manifest", manifest_text(contents.manifest));
  write_data("programs", contents.programs);
  write_data("constants", contents.constants);
  compile_c(folder / "entries.o", c_entries(contents));

  std::vector<std::string> halide_functions;
  for (const Symbol& symbol : defined_symbols(runtime)) {
    if (std::ranges::count(exported, symbol.name) > 0)
      throw Error(Error::bad_argument, fmt::format("the runtime has a function called {}", symbol.name),
                  "choose another name with --name");
    if (is_halide_function(symbol)) halide_functions.push_back(symbol.name);
  }
  std::vector<std::string> command = {"ld",          "-r", "--gc-sections", "--force-group-allocation", "-z",
                                      "noexecstack", "-o", whole,           folder / "entries.o",       runtime};
  for (const std::string& entry : contents.entries) {
    command.insert(command.end(), {folder / (entry + ".o"), folder / (entry + "_guarded.o")});
  }
  if (!contents.extern_archives.empty()) {
    command.insert(command.end(), contents.extern_archives.begin(), contents.extern_archives.end());
    const std::string standard = run({cxx_compiler(), "-print-file-name=libstdc++.a"});
    command.push_back(standard.substr(0, standard.find('\n')));
  }
  std::string kept;
  for (const std::string& function : exported) {
    command.push_back("--undefined=" + function);
    kept += function + "\n";
  }
  for (const std::string& function : halide_functions) {
    command.push_back("--undefined=" + function);
    kept += prefix + function + "\n";
  }
  run(command);

  // Some C++ symbols cannot be made local, so it is the renaming that keeps two bundles from clashing.
  std::string renames;
  for (const Symbol& symbol : defined_symbols(whole)) {
    if (std::ranges::count(exported, symbol.name) == 0) renames += fmt::format("{0} {1}{0}\n", symbol.name, prefix);
  }
  write_file(folder / "renames", renames);
  write_file(folder / "kept", kept);
  const fs::path object = folder / ("lib" + name + ".o");
  run({"objcopy", "--redefine-syms", folder / "renames", "--keep-global-symbols", folder / "kept", "--strip-unneeded",
       whole, object});
  if (!contents.extern_archives.empty()) check_needs_no_compiler(object);

  // The linker pulls these aliases in only for a program that calls Halide's runtime and has no other copy of it.
  compile_c(aliases, c_aliases(halide_functions, prefix));
  run({"ar", "rcsD", folder / ("lib" + name + ".a"), object, aliases});

  write_file(folder / "exports", fmt::format("{{ global: {}; local: *; }};\n", fmt::join(exported, "; ")));
  // The library is marked nodelete, because its threads outlive any dlclose.
  command = {contents.libraries.empty() ? c_compiler() : cxx_compiler(), "-shared", "-s", object};
  command.insert(command.end(),
                 {"-Wl,-Bsymbolic,--gc-sections,-z,nodelete,-soname,lib" + name + ".so", "-Xlinker", "--version-script",
                  "-Xlinker", folder / "exports", "-o", folder / ("lib" + name + ".so")});
  command.insert(command.end(), contents.libraries.begin(), contents.libraries.end());
  command.insert(command.end(), {"-lm", "-pthread", "-ldl"});
  run(command);
}

}  // namespace weft::bundle
