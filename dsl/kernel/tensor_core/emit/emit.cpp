#include "dsl/kernel/tensor_core/emit/emit.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/emit/addresses.h"
#include "dsl/kernel/tensor_core/emit/translate.h"
#include "runtime/cuda/matrix_arguments.h"
#include "runtime/cuda/matrix_package.h"

namespace weft::tensor_core {
namespace {

std::string operand_line(const MatrixKernel& kernel, const MatrixPlan& plan, int index) {
  const MatrixPlan::Operand& operand = plan.operands[index];
  return fmt::format("  using {} = OperandTile<Element, {}, k, /*KMajor=*/{}, /*PanelBytes=*/{}, /*Swizzled=*/{}>;\n",
                     index == 0 ? 'A' : 'B', index == 0 ? "m, 1" : "n, products", kernel.traits.k_major[index],
                     operand.panel_bytes, operand.swizzled);
}

std::string mma_sync_constants(const MatrixPlan& plan) {
  const auto statement = [&](int i) {
    return fmt::format("{{.stage = {}, .rank = {}}}", plan.statements[i].stage, plan.statements[i].rank);
  };
  return fmt::format(R"(  // Pipeline
  static constexpr mma_sync::Statement copy_a = {};
  static constexpr mma_sync::Statement copy_b = {};
  static constexpr mma_sync::Statement multiply = {};
  static constexpr int a_slots = {}, b_slots = {};
  // Instructions: mma.sync and cp.async
  static constexpr int store_columns = {};
)",
                     statement(0), statement(1), statement(2), plan.operands[0].slots, plan.operands[1].slots,
                     plan.store_columns);
}

std::string wgmma_constants(const MatrixPlan& plan) {
  return fmt::format(R"(  // Pipeline
  static constexpr int stages = {};
  // Instructions: wgmma and TMA, {}, {}
  static constexpr int consumer_groups = {};
  static constexpr int producer_registers = {}, consumer_registers = {};
  static constexpr int cluster_m = {}, cluster_n = {}, split = {};
  static constexpr int a_box_rows = {}, b_box_rows = {};
  static constexpr int store_columns = {}, store_slots = {}, staging_bytes = {};
)",
                     plan.operands[0].slots, plan.consumer_groups > 1 ? "ping-pong" : "cooperative",
                     plan.persistent ? "persistent blocks" : "a block for each tile", plan.consumer_groups,
                     plan.producer_registers, plan.consumer_registers, plan.cluster_m, plan.cluster_n, plan.split,
                     plan.operands[0].box_rows, plan.operands[1].box_rows, plan.store_columns, plan.store_slots,
                     plan.staging_bytes);
}

/// The accumulator registers as a wgmma instruction lists them, and the matching operands of its asm statement.
std::pair<std::string, std::string> accumulator_lists(int accumulators, bool are_integers = false) {
  std::string registers, operands;
  for (int i = 0; i < accumulators; ++i) {
    registers += fmt::format("{}{}%{}", i > 0 ? "," : "", i > 0 && i % 16 == 0 ? "\"\n      \"" : "", i);
    operands += fmt::format("{}{}\"+{}\"(d[{}])", i > 0 ? "," : "", i > 0 && i % 8 == 0 ? "\n       " : " ",
                            are_integers ? 'r' : 'f', i);
  }
  return {registers, operands};
}

/// The type by which the kernels know an instruction's operands.
std::string multiplied_type(const FusedProduct& fusion) {
  const auto name = [&](int operand) {
    const Halide::Type type = fusion.operands[operand].call().type;
    return type.is_float() ? std::string(element_type(type).name) : stored_type(type);
  };
  return fusion.element().bytes() > 1 ? stored_type(fusion.element()) : fmt::format("Bytes<{}, {}>", name(0), name(1));
}

std::string wgmma_instruction(const FusedProduct& fusion, int columns, const std::array<bool, 2>& k_major) {
  const Halide::Type type = fusion.element();
  const int accumulators = columns / 2;
  const auto [registers, operands] = accumulator_lists(accumulators, !type.is_float());
  const std::string types = fmt::format("{}.{}.{}", type.is_float() ? "f32" : "s32", element_type(type).mma,
                                        element_type(fusion.operands[1].call().type).mma);
  // The instruction can negate only floats, and transpose only elements of two bytes.
  const std::string options = std::string(type.is_float() ? ", 1, 1" : "") +
                              (type.bytes() == 2 ? fmt::format(", {:d}, {:d}", !k_major[0], !k_major[1]) : "");
  return fmt::format(R"(#ifdef __CUDA_ARCH__
template <>
__forceinline__ void ptx::wgmma<{0}, {1}, {2}, {3}>(Tile::Sum (&d)[{4}], u64 a, u64 b, bool accumulate) {{
  asm volatile(
      "{{.reg .pred add; setp.ne.u32 add, %{5}, 0; wgmma.mma_async.sync.aligned.m64n{1}k{6}.{7} {{"
      "{8}"
      "}}, %{4}, %{9}, add{10};}}"
      :{11}
      : "l"(a), "l"(b), "r"(u32{{accumulate}}));
}}
#endif

)",
                     multiplied_type(fusion), columns, k_major[0], k_major[1], accumulators, accumulators + 2,
                     32 / type.bytes(), types, registers, accumulators + 1, options, operands);
}

std::string wgmma_from_registers(const Halide::Type& type, int columns, bool k_major) {
  const int accumulators = columns / 2;
  const auto [registers, operands] = accumulator_lists(accumulators);
  return fmt::format(R"(#ifdef __CUDA_ARCH__
template <>
__forceinline__ void ptx::wgmma_from_registers<{0}, {1}, {10}>(float (&d)[{2}], const u32 (&a)[4], u64 b, bool accumulate) {{
  asm volatile(
      "{{.reg .pred add; setp.ne.u32 add, %{3}, 0; wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{0}.{0} {{"
      "{4}"
      "}}, {{%{2}, %{5}, %{6}, %{7}}}, %{8}, add, 1, 1, {11:d};}}"
      :{9}
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(u32{{accumulate}}));
}}
#endif

)",
                     stored_type(type), columns, accumulators, accumulators + 5, registers, accumulators + 1,
                     accumulators + 2, accumulators + 3, accumulators + 4, operands, k_major, !k_major);
}

std::string decoding_constants(const MatrixPlan& plan) {
  return fmt::format(R"(  static constexpr int warps_k = {};
  // Pipeline, in registers
  static constexpr int stages = {}, a_slots = {};
  // Instructions
  static constexpr bool uses_wgmma = {};
  static constexpr int store_columns = {};
)",
                     plan.warps_k, plan.operands[1].slots, plan.operands[0].slots, plan.family == Family::wgmma,
                     plan.store_columns);
}

/// The members of a product's `Tile` struct that follow `Element` and the flags.
std::string product_constants(const MatrixKernel& kernel, const MatrixPlan& plan) {
  return fmt::format(R"(  static constexpr int products = {};
  // Tile and threads
  static constexpr int m = {}, n = {}, k = {}, period = {};
  static constexpr int warps_m = {}, warps_n = {};
  // Layout
{}{}{}  static constexpr int group_rows = {};
)",
                     kernel.traits.products, plan.m, plan.n, plan.k, plan.period, plan.warps_m, plan.warps_n,
                     operand_line(kernel, plan, 0), plan.decodes() ? "" : operand_line(kernel, plan, 1),
                     plan.decodes()                 ? decoding_constants(plan)
                     : plan.family == Family::wgmma ? wgmma_constants(plan)
                                                    : mma_sync_constants(plan),
                     plan.group_rows);
}

std::string attention_constants(const MatrixKernel& kernel, const MatrixPlan& plan) {
  const std::string common = fmt::format(R"(  static constexpr int products = 2;
  // Tile and threads: m queries with heads of up to n, and k keys at a time
  static constexpr int m = {}, n = {}, k = {};
  static constexpr int warps_m = {}, warps_n = 1, warps_k = {};
  // Layout
  using Q = OperandTile<Element, m, 1, n, /*KMajor=*/true, /*PanelBytes=*/128, /*Swizzled=*/true>;
  using K = OperandTile<Element, k, 1, n, /*KMajor=*/true, /*PanelBytes=*/128, /*Swizzled=*/true>;
  using V = OperandTile<Element, n, 1, k, /*KMajor=*/false, /*PanelBytes=*/128, /*Swizzled=*/true>;
  // Pipeline
  static constexpr int query_stages = {}, stages = {};
)",
                                         plan.m, plan.n, plan.k, plan.consumer_groups * plan.warps_m, plan.warps_n,
                                         plan.operands[0].slots, plan.operands[1].slots);
  if (plan.family == Family::mma_sync) {
    const bool splits = kernel.traits.architecture >= 90 && (plan.split > 1 || plan.may_split);
    return common +
           fmt::format("  // Instructions: mma.sync and cp.async\n  static constexpr bool splits = {};\n", splits);
  }
  return common + fmt::format(R"(  // Instructions: wgmma and TMA
  static constexpr int consumer_groups = {};
  static constexpr int producer_registers = {}, consumer_registers = {};
  static constexpr int store_columns = {}, store_slots = {}, staging_bytes = {};
)",
                              plan.consumer_groups, plan.producer_registers, plan.consumer_registers,
                              plan.store_columns, plan.store_slots, plan.staging_bytes);
}

std::string instructions(const MatrixKernel& kernel, const MatrixPlan& plan) {
  const Halide::Type type = kernel.fusion.element();
  if (plan.family != Family::wgmma) return "";
  if (plan.decodes()) return wgmma_from_registers(type, plan.m, true);
  if (kernel.fusion.softmax)
    return wgmma_instruction(kernel.fusion, plan.k, {true, true}) + wgmma_from_registers(type, plan.n, false);
  return wgmma_instruction(kernel.fusion, plan.n / plan.warps_n * kernel.traits.products, kernel.traits.k_major);
}

/// A file with one kernel, whose `body` may use `args` and `maps`.
std::string source_file(const std::string& title, const std::string& header, const std::string& definitions,
                        int threads, const std::string& body, int resident_blocks = 1) {
  return fmt::format(R"(// {0}
#include "{1}.cuh"
#include "read_ahead.cuh"

namespace weft {{

{2}extern "C" __global__ void __launch_bounds__({3}, {6})
    {4}(const __grid_constant__ Arguments args, const __grid_constant__ Maps maps,
        const __grid_constant__ matrix::ReadAhead ahead) {{
  read_ahead(ahead);
  {1}::{5};
}}

}}  // namespace weft
)",
                     title, header, definitions, threads, matrix::entry_name, body, resident_blocks);
}

/// `Tile`, with these further constants, and the types of the kernel's parameters.
std::string opening(const MatrixKernel& kernel, const MatrixPlan& plan, const std::string& constants,
                    std::size_t maps) {
  return fmt::format(R"(struct Tile {{
  using Element = {};
  using Multiplied = {};
  using Sum = {};  // Of the instruction.
  using Total = {};
  static constexpr bool guarded = {}, ragged = {}, may_split = {};
{}}};

using Arguments = matrix::Arguments<{}, {}>;
using Maps = matrix::TensorMaps<{}>;

)",
                     stored_type(kernel.fusion.element()), multiplied_type(kernel.fusion),
                     kernel.fusion.element().is_float() ? "float" : "i32",
                     kernel.fusion.sums_integers ? "i32" : "float", plan.guarded, plan.ragged, plan.may_split,
                     constants, kernel.code.views, kernel.code.scalar_words, std::max<std::size_t>(maps, 1));
}

}  // namespace

std::size_t mapped_views(const MatrixKernel& kernel, const MatrixPlan& plan) {
  if (!plan.uses_tma()) return 0;
  return kernel.fusion.operands.size() + (plan.store_slots > 0 && !plan.ragged ? kernel.traits.output_bytes.size() : 0);
}

std::string emit_kernel(const MatrixKernel& kernel, const MatrixPlan& plan) {
  const bool wgmma = plan.uses_tma(), attention = kernel.fusion.softmax.has_value();
  const std::size_t trimmed_maps = wgmma && !attention ? kernel.fusion.operands.size() : 0, first = attention ? 1 : 0;
  return source_file(
      fmt::format("{} on tensor cores{}: {} threads and {} bytes of shared memory.", comment(kernel.name()),
                  plan.ragged ? ", for any alignment" : "", plan.threads(), plan.shared_bytes()),
      plan.decodes() ? "decoding" : std::string(attention ? "flash_" : "") + (wgmma ? "wgmma" : "mma_sync"),
      opening(kernel, plan, attention ? attention_constants(kernel, plan) : product_constants(kernel, plan),
              mapped_views(kernel, plan) + trimmed_maps) +
          kernel.code.addresses + (plan.decodes() ? kernel.code.decoders.at(plan.loads[1] == Load::runs ? 0 : 1) : "") +
          kernel.code.epilogue + "\n" + instructions(kernel, plan),
      plan.threads(),
      fmt::format("run<Tile, Operands<{}, {}{}>, {}Epilogue>(args{})", address_name(first, plan.loads[first]),
                  address_name(first + 1, plan.loads[first + 1]), kernel.traits.scale_block > 0 ? ", Scales" : "",
                  attention ? "Score, " : "", wgmma ? ", maps" : ""),
      plan.resident_blocks);
}

std::string emit_packer(const MatrixKernel& kernel) {
  return source_file("Copies operands into aligned rows.", "pack",
                     "using Arguments = matrix::Packing;\nusing Maps = matrix::TensorMaps<1>;\n\n",
                     matrix::helper_threads, fmt::format("run<u{}>(args)", kernel.fusion.element().bits()));
}

std::string emit_finisher(const MatrixKernel& kernel) {
  const std::string constants =
      fmt::format("  static constexpr int products = {}, n = 8, warps_n = 1;\n", kernel.traits.products);
  return source_file(fmt::format("Adds the parts of {}.", comment(kernel.name())),
                     kernel.traits.has_statistics ? "rows" : "parts",
                     opening(kernel, {.ragged = true, .guarded = true}, constants, 0) + kernel.code.epilogue + "\n",
                     matrix::helper_threads, "finish<Tile, Epilogue>(args)");
}

}  // namespace weft::tensor_core
