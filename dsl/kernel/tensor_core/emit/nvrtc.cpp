#include "dsl/kernel/tensor_core/emit/nvrtc.h"

#include <dlfcn.h>

#include <array>
#include <filesystem>
#include <memory>
#include <regex>
#include <set>
#include <tuple>

#include "dsl/kernel/tensor_core/emit/nvrtc_api.h"
#include "runtime/cuda/driver.h"
#include "runtime/host/parallel.h"
#include "runtime/support/embedded_file.h"
#include "runtime/support/fail.h"

namespace weft::tensor_core {

/// What an emitted kernel may include.
extern const std::span<const EmbeddedFile> kernel_headers;

namespace {

/// NVRTC opens its built-in headers by name alone, which fails from a folder that the loader does not search.
void open_builtins_beside(const std::filesystem::path& library) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(library.parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with("libnvrtc-builtins.so.")) dlopen(entry.path().c_str(), RTLD_NOW);
  }
}

/// Whether this machine's driver, if it has one, loads the cubins that this NVRTC makes.
bool suits_driver(void* library) {
  const auto get_version = reinterpret_cast<int (*)(int*, int*)>(dlsym(library, nvrtc::version.name));
  int major = 0, minor = 0;
  if (get_version == nullptr || get_version(&major, &minor) != 0) return false;
  const std::optional<int> driver = cuda::driver_version();
  return !driver || *driver >= 1000 * major;
}

/// Takes the first that suits the driver. If none does it takes the first, whose kernels can still run elsewhere.
void* open_nvrtc() {
  const char* named = std::getenv("WEFT_NVRTC");
  const std::vector<std::string> usual = {WEFT_NVRTC_LIBRARY, "libnvrtc.so.13", "libnvrtc.so.12",
                                          "/usr/local/cuda/lib64/libnvrtc.so"};
  std::string reason, chosen;
  void* library = nullptr;
  for (const std::string& path : named && *named ? std::vector<std::string>{named} : usual) {
    if (path.empty()) continue;
    void* opened = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) {
      reason = dlerror();
      continue;
    }
    const bool suits = suits_driver(opened);
    if (suits || library == nullptr) std::tie(library, chosen) = std::pair(opened, path);
    if (suits) break;
  }
  if (library != nullptr) {
    open_builtins_beside(chosen);
    return library;
  }
  throw Error(Error::missing_dependency, fmt::format("tensor cores need NVRTC, which does not load: {}", reason),
              "install the CUDA Toolkit 12 or later, or set WEFT_NVRTC to the path of libnvrtc.so");
}

std::string fetch(nvrtc::Program program, const nvrtc::Output& output) {
  std::size_t size = 0;
  output.size(program, &size);
  std::string text(size, '\0');
  output.bytes(program, text.data());
  return text;
}

std::string up_to_nul(const std::string& text) { return text.substr(0, text.find('\0')); }

int number_in(const std::string& log, const char* pattern) {
  std::smatch match;
  return std::regex_search(log, match, std::regex(pattern)) ? std::stoi(match[1]) : 0;
}

Binary compile(const std::string& source, const std::string& arch) {
  std::vector<const char*> names, texts;
  for (const EmbeddedFile& header : kernel_headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtc::Program program = nullptr;
  if (nvrtc::create_program(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()), texts.data(),
                            names.data()) != nvrtc::success) {
    fail(Error::missing_dependency, "NVRTC cannot start");
  }
  const std::shared_ptr<void> owner(program, [](nvrtc::Program handle) { nvrtc::destroy_program(&handle); });
  const std::string target = "--gpu-architecture=" + arch;
  std::vector<const char*> options = {target.c_str(),     "--std=c++20",       "--device-as-default-execution-space",
                                      "--prec-div=false", "--prec-sqrt=false", "--ptxas-options=--verbose"};
  // A hit in NVRTC's own cache would come with no report of registers.
  if (nvrtc_release() >= std::array{12, 9}) options.push_back("--no-cache");
  const nvrtc::Result result = nvrtc::compile_program(program, static_cast<int>(options.size()), options.data());
  const std::string log = up_to_nul(fetch(program, nvrtc::program_log));
  if (result == nvrtc::invalid_option)
    fail(Error::missing_dependency, "{} cannot compile for {}: {}", nvrtc_version(), arch, log);
  if (result != nvrtc::success) fail_internal("NVRTC refuses a kernel of ours:\n{}", log);
  return {fetch(program, nvrtc::cubin), up_to_nul(fetch(program, nvrtc::ptx)),
          number_in(log, R"(Used (\d+) registers)"), number_in(log, R"((\d+) bytes spill stores)"), log};
}

}  // namespace

std::vector<Binary> compile_kernels(const std::vector<std::string>& sources, const std::string& arch) {
  // Plans that differ only in their launch have one source, which is compiled once.
  const std::set<std::string> unique(sources.begin(), sources.end());
  const std::vector<Binary> compiled =
      map_in_parallel(unique.size(), [&](std::size_t i) { return compile(*std::next(unique.begin(), i), arch); });
  std::vector<Binary> binaries;
  for (const std::string& source : sources)
    binaries.push_back(compiled[std::distance(unique.begin(), unique.find(source))]);
  return binaries;
}

std::array<int, 2> nvrtc_release() {
  std::array<int, 2> number{};
  nvrtc::version(number.data(), &number[1]);
  return number;
}

std::string nvrtc_version() { return fmt::format("NVRTC {}", fmt::join(nvrtc_release(), ".")); }

}  // namespace weft::tensor_core

void* weft::nvrtc::find_symbol(const char* name) {
  static void* const library = tensor_core::open_nvrtc();
  if (void* function = dlsym(library, name)) return function;
  throw Error(Error::missing_dependency, fmt::format("NVRTC lacks {}", name), "install the CUDA Toolkit 12 or later");
}
