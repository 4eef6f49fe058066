// NVRTC for the emulator: the host's compiler builds the kernel, with emulated_ptx.h in place of ptx.cuh.

#include <fmt/format.h>
#include <weft/run_program.h>

#include <cstring>
#include <map>
#include <string>

#include "runtime/cuda/matrix_package.h"
#include "runtime/io/file.h"

namespace weft::emulator {
namespace {

struct Program {
  std::map<std::string, std::string> files;
  std::string log, image;
};

int size_of(const std::string& text, std::size_t* size) {
  *size = text.size() + 1;
  return 0;
}

int copy(const std::string& text, char* to) {
  std::memcpy(to, text.c_str(), text.size() + 1);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source, const char*, int count, const char** texts,
                       const char** names) {
  *program = new Program;
  auto& files = (*program)->files;
  for (int i = 0; i < count; ++i) files[names[i]] = texts[i];
  files["ptx.cuh"] = "#include \"tests/emulator/emulated_ptx.h\"\n";
  files["kernel.cpp"] = fmt::format(R"({}extern "C" void run_thread(void** arguments) {{
  weft::{}(*static_cast<weft::Arguments*>(arguments[0]), *static_cast<weft::Maps*>(arguments[1]),
           *static_cast<weft::matrix::ReadAhead*>(arguments[2]));
}})",
                                    source, matrix::entry_name);
  return 0;
}

int nvrtcCompileProgram(Program* program, int, const char**) {
  const TempDir folder;
  for (const auto& [name, text] : program->files) write_file(folder.path() / name, text);
  const ProgramResult result =
      run_program({WEFT_CXX, "-std=c++20", "-Og", "-w", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic",
                   "-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error", "-fno-strict-aliasing", "-I",
                   WEFT_SOURCE_DIR, "-I", folder.path(), folder.path() / "kernel.cpp", WEFT_EMULATOR, "-o",
                   folder.path() / "kernel.so"});
  program->log = result.output + "Used 255 registers";
  if (!result.succeeded) return 1;
  const std::string library = read_file(folder.path() / "kernel.so", 1 << 26);
  const std::size_t size = library.size();
  program->image = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
  return 0;
}

int nvrtcGetProgramLogSize(Program* program, std::size_t* size) { return size_of(program->log, size); }
int nvrtcGetProgramLog(Program* program, char* to) { return copy(program->log, to); }
int nvrtcGetCUBINSize(Program* program, std::size_t* size) { return size_of(program->image, size); }
int nvrtcGetCUBIN(Program* program, char* to) { return copy(program->image, to); }
int nvrtcGetPTXSize(Program* program, std::size_t* size) { return size_of(program->image, size); }
int nvrtcGetPTX(Program* program, char* to) { return copy(program->image, to); }

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)

}  // namespace weft::emulator
