#include "dsl/tools/bundle/c_source.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/compile/cxx_build.h"
#include "runtime/io/file.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"

namespace weft::bundle {
namespace {

using Kind = Argument::Kind;
using Op = Formula::Op;

/// Makes text safe inside a C comment, by replacing every character that could end the comment or splice lines.
std::string comment(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c > '~' || c == '*' || c == '\\' || c == '?' || c == '/'; }, '_');
  return text;
}

int tensor_axis(const Argument& argument, std::int64_t dimension) {
  return axis_of(argument, static_cast<int>(argument.dimensions.size()), static_cast<int>(dimension));
}

std::string spell(const Formula& formula, const Signature& signature) {
  return spell_formula(formula, [&](const Formula& part) {
    if (part.op == Op::scalar) return comment(part.argument);
    const char* field = part.op == Op::extent ? "shape" : part.op == Op::min ? "min" : "strides";
    return fmt::format("{}.{}[{}]", comment(part.argument), field,
                       tensor_axis(*std::ranges::find(signature, part.argument, &Argument::name), part.value));
  });
}

std::string describe(const Argument& argument, const Signature& signature) {
  const std::string head = fmt::format(" *   {}: {}", comment(argument.name), to_string(argument.type));
  if (argument.kind == Kind::scalar) {
    return head + (argument.default_value ? fmt::format(", usually {}\n", *argument.default_value) : "\n");
  }
  std::vector<std::string> extents(argument.dimensions.size(), "any"), strides = extents;
  for (int d = 0; d < std::ssize(argument.dimensions); ++d) {
    const Dimension& dimension = argument.dimensions[d];
    if (dimension.extent) extents[tensor_axis(argument, d)] = spell(*dimension.extent, signature);
    if (dimension.stride) strides[tensor_axis(argument, d)] = spell(*dimension.stride, signature);
  }
  return fmt::format("{} {}, of shape [{}] and strides [{}]{}\n", head,
                     argument.kind == Kind::output ? "output"
                     : argument.is_updated         ? "input that is updated"
                                                   : "input",
                     fmt::join(extents, ", "), fmt::join(strides, ", "),
                     argument.alignment > 0 ? fmt::format(", at a multiple of {} bytes", argument.alignment) : "");
}

/// A C parameter list. A declaration has each name in a comment, and a definition calls them a0, a1, ...
std::string parameters(const Signature& signature, const char* buffer, bool defining) {
  std::vector<std::string> all;
  for (const Argument& argument : signature) {
    all.push_back(fmt::format("{} {}",
                              argument.kind == Kind::scalar ? std::string(element_type(argument.type).c) : buffer,
                              defining ? fmt::format("a{}", all.size()) : "/* " + comment(argument.name) + " */"));
  }
  return fmt::to_string(fmt::join(all, ", "));
}

const Signature& signature_of(const Contents& contents) { return contents.manifest.targets.front().signature; }

}  // namespace

std::vector<std::string> public_functions(const std::string& name) {
  std::vector<std::string> functions;
  for (const char* suffix : {"", "_argv", "_metadata", "_dlpack", "_dlpack_argv", "_wait", "_error", "_set_threads",
                             "_release_memory", "_target", "_manifest"}) {
    functions.push_back(name + suffix);
  }
  return functions;
}

std::string c_header(const Contents& contents) {
  const Signature& signature = signature_of(contents);
  std::string arguments, targets;
  for (const Argument& argument : signature) arguments += describe(argument, signature);
  for (const Manifest& target : contents.manifest.targets) targets += " *   " + comment(target.target) + "\n";
  constexpr std::size_t max_header_bytes = 1 << 20;
  return fmt::format(
      R"(/* {0}, compiled by Weft for:
{1} *
 * Its arguments are on the {2}. Axes are in NumPy's order, as a DLTensor has them:
{3} */
#ifndef WEFT_BUNDLE_{0}_H
#define WEFT_BUNDLE_{0}_H

#include <stdbool.h>
#include <stdint.h>

/* If DLPack's header has another path, include it before this one. */
#if !defined(DLPACK_DLPACK_H_) && !defined(WEFT_DLTENSOR) && defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif
#if !defined(DLPACK_DLPACK_H_) && !defined(WEFT_DLTENSOR)
#define WEFT_DLTENSOR
typedef enum {{ kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3, kDLCUDAManaged = 13 }} DLDeviceType;
typedef enum {{ kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4, kDLBool = 6 }} DLDataTypeCode;
typedef struct {{ DLDeviceType device_type; int32_t device_id; }} DLDevice;
typedef struct {{ uint8_t code; uint8_t bits; uint16_t lanes; }} DLDataType;
typedef struct {{
  void* data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t* shape;
  int64_t* strides; /* In elements, or null if it is dense. */
  uint64_t byte_offset;
}} DLTensor;
#endif

struct halide_buffer_t;
struct halide_filter_metadata_t;

#ifdef __cplusplus
extern "C" {{
#endif

/* Halide's usual functions, which return a halide_error_code_t. */
int {0}({4}{5});
int {0}_argv(void** arguments);
const struct halide_filter_metadata_t* {0}_metadata(void);

/* Returns 0, or 2 for arguments that do not suit, 3 if there is no GPU, or 70 for a fault of Weft's. On a GPU it queues
 * the work in `stream`, in the current CUDA context, and does not wait. On the CPU `stream` is ignored. */
int {0}_dlpack({6}, void* /* stream */);
/* The same, given a pointer to each tensor and to each scalar. */
int {0}_dlpack_argv(void** arguments, void* stream);
/* On a GPU, waits for `stream`, and returns 2 if a graph's index or position was out of range in a call before. */
int {0}_wait(void* stream);

/* Why this thread's last failed call failed. */
const char* {0}_error(void);
/* Sizes this bundle's thread pool. 0 means a thread for each processor. */
int {0}_set_threads(int threads);
/* Gives the system back the scratch memory that this bundle keeps between calls. */
int {0}_release_memory(void);
/* The target that this processor runs, or null if there is none. */
const char* {0}_target(void);
/* The text of manifest.json. */
const char* {0}_manifest(void);

#ifdef __cplusplus
}}
#endif

/* The rest is HalideRuntime.h, of the Halide project and under its MIT licence. Define WEFT_NO_HALIDE_RUNTIME_H to
 * leave it out. */
#ifndef WEFT_NO_HALIDE_RUNTIME_H
{7}#endif
#endif
)",
      contents.manifest.name, targets, contents.manifest.targets.front().device == Device::cuda ? "GPU" : "CPU",
      arguments, contents.takes_user_context ? "const void* /* user context */, " : "",
      parameters(signature, "struct halide_buffer_t*", false), parameters(signature, "const DLTensor*", false),
      read_file(halide_library().parent_path().parent_path() / "include/HalideRuntime.h", max_header_bytes));
}

std::string c_entries(const Contents& contents) {
  const Signature& signature = signature_of(contents);
  std::string declarations, table, pointers;
  for (const std::string& entry : contents.entries) {
    declarations +=
        fmt::format("int {0}_argv(void**), {0}_guarded_argv(void**);\nconst void* {0}_metadata(void);\n", entry);
    table += fmt::format("  {{\"{0}\", {0}_argv, {0}_guarded_argv, {0}_metadata}},\n", entry);
  }
  for (std::size_t i = 0; i < signature.size(); ++i)
    pointers += fmt::format("{}a{}, ", signature[i].kind == Kind::scalar ? "&" : "", i);
  return fmt::format(R"(#include <stdbool.h>
#include <stdint.h>

#define EMBED(symbol, file) \
  __asm__(".pushsection .rodata." symbol ", \"a\"\n.globl " symbol "\n.balign 128\n" symbol ":\n.incbin \"" file "\"\n.zero 128\n.popsection");
EMBED("weft_bundle_manifest", "{6}manifest")
EMBED("weft_bundle_programs", "{6}programs")
EMBED("weft_bundle_constants", "{6}constants")
extern const char weft_bundle_manifest[];

{1}const struct {{
  const char* entry;
  int (*fast)(void**), (*guarded)(void**);
  const void* (*metadata)(void);
}} weft_bundle_kernels[] = {{
{2}  {{0}}}};

int weft_bundle_call_halide(void**), weft_bundle_call_dlpack(void**, void*), weft_bundle_set_threads(int);
int weft_bundle_release_memory(void);
int weft_bundle_wait(void*);
const char *weft_bundle_error(void), *weft_bundle_target(void);
const void* weft_bundle_metadata(void);

int {0}({3}{4}) {{ return weft_bundle_call_halide((void*[]){{{5}}}); }}
int {0}_argv(void** a0) {{ return weft_bundle_call_halide(a0 + {7:d}); }}
const void* {0}_metadata(void) {{ return weft_bundle_metadata(); }}
int {0}_dlpack({4}, void* stream) {{ return weft_bundle_call_dlpack((void*[]){{{5}}}, stream); }}
int {0}_dlpack_argv(void** a0, void* stream) {{ return weft_bundle_call_dlpack(a0, stream); }}
int {0}_wait(void* stream) {{ return weft_bundle_wait(stream); }}
const char* {0}_error(void) {{ return weft_bundle_error(); }}
int {0}_set_threads(int a0) {{ return weft_bundle_set_threads(a0); }}
int {0}_release_memory(void) {{ return weft_bundle_release_memory(); }}
const char* {0}_target(void) {{ return weft_bundle_target(); }}
const char* {0}_manifest(void) {{ return weft_bundle_manifest; }}
)",
                     contents.manifest.name, declarations, table,
                     contents.takes_user_context ? "const void* context, " : "", parameters(signature, "void*", true),
                     pointers, data_prefix, contents.takes_user_context);
}

std::string c_aliases(const std::vector<std::string>& functions, const std::string& prefix) {
  std::string source = "#ifdef __x86_64__\n#define JUMP \"jmp\"\n#else\n#define JUMP \"b\"\n#endif\n";
  for (const std::string& function : functions) {
    source += fmt::format(R"(__asm__(".text\n.weak {0}\n.type {0}, %function\n{0}: " JUMP " {1}{0}\n.hidden {1}{0}");)"
                          "\n",
                          function, prefix);
  }
  return source;
}

}  // namespace weft::bundle
