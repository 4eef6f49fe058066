#include "dsl/tensor_core/emit.h"

#include <fmt/format.h>

#include "dsl/tensor_core/translate.h"
#include "runtime/cuda/matrix_package.h"

namespace weft::tensor_core {
namespace {

std::string operand_line(const MatrixKernel& kernel, const Plan& plan, int index) {
  const Plan::Operand& operand = plan.operands[index];
  return fmt::format("  using {} = OperandTile<Element, {}, k, /*KMajor=*/{}, /*PanelBytes=*/{}, /*Swizzled=*/{}>;\n",
                     index == 0 ? 'A' : 'B', index == 0 ? "m, 1" : "n, products", kernel.work.k_major[index],
                     operand.panel_bytes, operand.swizzled);
}

std::string mma_sync_constants(const Plan& plan) {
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

std::string wgmma_constants(const Plan& plan) {
  return fmt::format(R"(  // Pipeline
  static constexpr int stages = {};
  // Instructions: wgmma and TMA, {}, {}
  static constexpr int teams = {};
  static constexpr int producer_registers = {}, consumer_registers = {};
  static constexpr int cluster_m = {}, cluster_n = {}, split = {};
  static constexpr int a_box_rows = {}, b_box_rows = {};
  static constexpr int store_columns = {}, store_slots = {}, staging_bytes = {};
)",
                     plan.operands[0].slots, plan.teams > 1 ? "ping-pong" : "cooperative",
                     plan.persistent ? "persistent blocks" : "a block for each tile", plan.teams,
                     plan.producer_registers, plan.consumer_registers, plan.cluster_m, plan.cluster_n, plan.split,
                     plan.operands[0].box_rows, plan.operands[1].box_rows, plan.store_columns, plan.store_slots,
                     plan.staging_bytes);
}

std::string wgmma_instruction(const MatrixKernel& kernel, const Plan& plan) {
  const Work& work = kernel.work;
  const int columns = plan.n / plan.warps_n * work.products, sums = columns / 2;
  const std::string element = stored_type(kernel.fusion.element());
  const bool tf32 = work.element_bytes == 4;
  std::string registers, operands;
  for (int i = 0; i < sums; ++i) {
    registers += fmt::format("{}{}%{}", i > 0 ? "," : "", i > 0 && i % 16 == 0 ? "\"\n      \"" : "", i);
    operands += fmt::format("{}{}\"+f\"(d[{}])", i > 0 ? "," : "", i > 0 && i % 8 == 0 ? "\n       " : " ", i);
  }
  const std::string transposes = tf32 ? "" : fmt::format(", {:d}, {:d}", !work.k_major[0], !work.k_major[1]);
  return fmt::format(R"(#ifdef __CUDA_ARCH__
template <>
__forceinline__ void ptx::wgmma<{0}, {1}, {2}, {3}>(float (&d)[{4}], u64 a, u64 b, bool accumulate) {{
  asm volatile(
      "{{.reg .pred add; setp.ne.u32 add, %{5}, 0; wgmma.mma_async.sync.aligned.m64n{1}k{6}.f32.{7}.{7} {{"
      "{8}"
      "}}, %{4}, %{9}, add, 1, 1{10};}}"
      :{11}
      : "l"(a), "l"(b), "r"(u32{{accumulate}}));
}}
#endif

)",
                     element, columns, work.k_major[0], work.k_major[1], sums, sums + 2, 32 / work.element_bytes,
                     tf32 ? "tf32" : element, registers, sums + 1, transposes, operands);
}

}  // namespace

std::string emit_kernel(const MatrixKernel& kernel, const Plan& plan) {
  const Work& work = kernel.work;
  const bool wgmma = plan.family == Family::wgmma;
  const char* family = wgmma ? "wgmma" : "mma_sync";
  const std::size_t operands = 1 + work.products, outputs = work.output_bytes.size();
  std::string source = fmt::format(
      R"(// {0} on tensor cores{1}: {2} threads and {3} bytes of shared memory.
#include "{4}.cuh"

namespace weft {{

struct Tile {{
  using Element = {5};
  static constexpr int products = {6};
  static constexpr bool guarded = {7};
  // Tile and threads
  static constexpr int m = {8}, n = {9}, k = {10};
  static constexpr int warps_m = {11}, warps_n = {12};
  // Layout
{13}{14}{15}  static constexpr int group_rows = {16};
}};

using Arguments = matrix::Arguments<{17}, {18}>;
using Maps = matrix::TensorMaps<{19}>;

{20}
)",
      comment(kernel.name()), plan.guarded ? ", for any alignment" : "", plan.threads(), plan.shared_bytes(), family,
      stored_type(kernel.fusion.element()), work.products, plan.guarded, plan.m, plan.n, plan.k, plan.warps_m,
      plan.warps_n, operand_line(kernel, plan, 0), operand_line(kernel, plan, 1),
      wgmma ? wgmma_constants(plan) : mma_sync_constants(plan), plan.group_rows,
      operands + outputs + kernel.epilogue.inputs.size(), axis::depth + kernel.epilogue.scalars.size(),
      !wgmma ? 1 : operands + (plan.store_slots > 0 ? outputs : 0), kernel.epilogue.source);
  if (wgmma) source += wgmma_instruction(kernel, plan);
  return source + fmt::format(R"(extern "C" __global__ void __launch_bounds__({}, 1)
    {}(const __grid_constant__ Arguments args, const __grid_constant__ Maps maps) {{
  {}::run<Tile, Epilogue>(args{});
}}

}}  // namespace weft
)",
                              plan.threads(), matrix::entry_name, family, wgmma ? ", maps" : "");
}

}  // namespace weft::tensor_core
