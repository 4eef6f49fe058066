#pragma once

#include <cstddef>

/// The part of NVRTC that Weft uses, declared here so that Weft builds and runs without it.
/// tests/runtime/declarations checks every declaration against the Toolkit's headers.
namespace weft::nvrtc {

/// An `nvrtcResult`.
using Result = int;
inline constexpr Result success = 0;
inline constexpr Result invalid_option = 5;

using Program = struct ProgramTag*;

/// Opens NVRTC on first use. Throws if it does not load, or if it lacks the symbol.
void* find_symbol(const char* name);

template <class... Args>
struct Function {
  const char* name;

  Result operator()(Args... args) const { return reinterpret_cast<Result (*)(Args...)>(find_symbol(name))(args...); }
};

/// The two functions that give one of a program's outputs.
struct Output {
  Function<Program, std::size_t*> size;
  Function<Program, char*> bytes;
};

inline constexpr Function<int*, int*> version{"nvrtcVersion"};
inline constexpr Function<Program*, const char*, const char*, int, const char* const*, const char* const*>
    create_program{"nvrtcCreateProgram"};
inline constexpr Function<Program, int, const char* const*> compile_program{"nvrtcCompileProgram"};
inline constexpr Function<Program*> destroy_program{"nvrtcDestroyProgram"};
inline constexpr Output program_log{{"nvrtcGetProgramLogSize"}, {"nvrtcGetProgramLog"}};
inline constexpr Output cubin{{"nvrtcGetCUBINSize"}, {"nvrtcGetCUBIN"}};
inline constexpr Output ptx{{"nvrtcGetPTXSize"}, {"nvrtcGetPTX"}};

}  // namespace weft::nvrtc
