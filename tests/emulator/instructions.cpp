#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/emulator/threads.h"

namespace weft::emulator {
namespace {

using std::uint32_t;
using Lanes = std::array<void*, 32>;

constexpr int spoilt = 0xFF;  // A NaN in every type.

/// The hardware exchanges 16-byte chunks by the bits of their address.
uint32_t swizzled(uint32_t address, uint32_t swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 3 & (swizzle_bytes - 16));
}

void end_phase_if_due(Barrier& barrier) {
  if (barrier.arrivals == 0) fault("a barrier is used before it is set up");
  if (barrier.awaited < 0) fault("a barrier has too many arrivals");
  if (barrier.awaited > 0 || barrier.awaited_bytes != 0) return;
  barrier.awaited = barrier.arrivals;
  ++barrier.phase;
}

/// Calls `visit` with each element's place in shared memory and in global memory, which is null outside the tensor.
void for_each_in_box(const TensorMap& map, const std::array<int, 4>& at, uint32_t start, int rank,
                     const std::function<void(void*, void*)>& visit) {
  if (start % 128 != 0) fault("a box is not aligned to 128 bytes");
  for (uint32_t i = 0; i < map.box[0] * map.box[1]; ++i) {
    const std::array<std::int64_t, 4> index = {at[0] + std::int64_t{i % map.box[0]},
                                               at[1] + std::int64_t{i / map.box[0]}, at[2], at[3]};
    std::byte* global = map.address;
    for (int d = 0; d < 4 && global; ++d) {
      const bool inside = static_cast<std::uint64_t>(index.at(d)) < map.extents.at(d);
      global = inside ? global + index.at(d) * map.strides.at(d) : nullptr;
    }
    if (global) check_global(global, map.element_bytes);
    visit(shared(swizzled(start + i * map.element_bytes, map.swizzle_bytes), map.element_bytes, rank), global);
  }
}

int bytes_of(Element type) { return type == Element::tf32 ? 4 : type == Element::f16 || type == Element::bf16 ? 2 : 1; }

/// What one instruction takes along k.
using Row = std::array<float, 32>;

void add_product(Element type, void* sums, int index, const Row& row, const Row& column, bool accumulate) {
  const auto add = [&]<class Term, class Sum>(Term, Sum& sum) {
    if (!accumulate) sum = 0;
    for (int k = 0; k < 32 / bytes_of(type); ++k) sum += static_cast<Term>(row[k] * column[k]);
  };
  if (type == Element::s8 || type == Element::u8) return add(0, static_cast<uint32_t*>(sums)[index]);
  add(0.0F, static_cast<float*>(sums)[index]);
}

/// One row of a wgmma operand: 32 bytes along k, at `index` along m or n.
Row read_operand(Element type, const WgmmaOperand& operand, uint32_t index) {
  const auto field = [&](int shift) { return static_cast<uint32_t>(operand.descriptor >> shift & 0x3FFF) * 16; };
  const uint32_t start = field(0), leading = field(16), stride = field(32), size = bytes_of(type);
  const uint32_t width = operand.descriptor >> 62 == 0 ? 0 : 256 >> (operand.descriptor >> 62);
  if (size != 2 && !operand.k_major) fault("wgmma transposes only elements of two bytes");
  Row row{};
  for (uint32_t k = 0; k < 32 / size; ++k) {
    const uint32_t byte = (operand.k_major ? k : index) * size;
    uint32_t offset = 0;
    if (operand.k_major) {
      offset = index / 8 * stride +
               (width > 0 ? index % 8 * width + byte : index % 8 * 16 + byte / 16 * leading + byte % 16);
    } else if (width > 0) {
      offset = byte / width * leading + k / 8 * stride + k % 8 * width + byte % width;
    } else {
      offset = byte / 16 * stride + k / 8 * leading + k % 8 * 16 + byte % 16;
    }
    uint32_t bits = 0;
    std::memcpy(&bits, shared(swizzled(start + offset, width), size), size);
    row.at(k) = widen(type, bits);
  }
  return row;
}

using TwoRows = std::array<Row, 2>;

/// One thread's part of a wgmma.
void multiply_rows(Element type, int columns, void* sums, const TwoRows& rows, const WgmmaOperand& b, int thread,
                   bool accumulate) {
  for (int i = 0; i < columns / 4; ++i) {
    const Row column = read_operand(type, b, i / 2 * 8 + thread % 4 * 2 + i % 2);
    for (int half = 0; half < 2; ++half)
      add_product(type, sums, i / 2 * 4 + half * 2 + i % 2, rows.at(half), column, accumulate);
  }
}

struct Matrices {
  uint32_t* words;
  uint32_t row;
};

std::uint16_t& element_of(const Lanes& lanes, int matrix, int row, int column) {
  return static_cast<std::uint16_t*>(shared(static_cast<Matrices*>(lanes.at(8 * matrix + row))->row, 16))[column];
}

}  // namespace

float widen(Element type, uint32_t bits) {
  if (type == Element::tf32) return std::bit_cast<float>(bits & ~0x1FFFU);
  if (type == Element::bf16) return std::bit_cast<float>(bits << 16);
  if (type == Element::s8) return static_cast<std::int8_t>(bits);
  if (type == Element::u8) return static_cast<std::uint8_t>(bits);
  if (type == Element::e5m2) return widen(Element::f16, bits << 8);
  if (type == Element::e4m3)
    return (bits & 0x7F) == 0x7F ? NAN : 256 * widen(Element::f16, (bits & 0x80) << 8 | (bits & 0x7F) << 7);
  return std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits));
}

uint32_t narrow(Element type, float value) {
  if (type == Element::f16) return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value));
  const int dropped = type == Element::bf16 ? 16 : 13;
  uint32_t bits = std::bit_cast<uint32_t>(value);
  bits = std::isnan(value) ? 0x7FFFFFFF : bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return type == Element::bf16 ? bits >> dropped : bits >> dropped << dropped;
}

uint32_t shuffle(uint32_t value, int lane) {
  struct Operands {
    uint32_t value;
    int lane;
    uint32_t result;
  } own{value, lane, 0};
  with_warp(&own, [](const Lanes& lanes) {
    for (void* each : lanes) {
      auto* operands = static_cast<Operands*>(each);
      operands->result = static_cast<Operands*>(lanes.at(operands->lane))->value;
    }
  });
  return own.result;
}

void load_global(void* to, std::uint64_t from, int bytes) {
  check_global(std::bit_cast<const void*>(from), bytes);
  if (from % bytes != 0) fault("a load has a misaligned address");
  std::memcpy(to, std::bit_cast<const void*>(from), bytes);
}

void copy_async(uint32_t to, std::uint64_t from, int bytes) {
  const auto* source = std::bit_cast<const void*>(from);
  if (bytes > 0) check_global(source, bytes);
  if (bytes > 0 && from % 16 != 0) fault("cp.async reads a misaligned address");
  std::memset(shared(to, 16), spoilt, 16);
  defer(Queue::copies, [=, rank = block_rank()] {
    std::memset(shared(to, 16, rank), 0, 16);
    if (bytes > 0) std::memcpy(shared(to, 16, rank), source, bytes);
  });
}

void load_matrices(uint32_t* to, uint32_t row, bool transpose) {
  Matrices own{to, row};
  with_warp(&own, [&](const Lanes& lanes) {
    for (int i = 0; i < 4 * 32; ++i) {
      const int matrix = i / 32, lane = i % 32, first = lane % 4 * 2;
      const auto read = [&](int column) -> uint32_t {
        return transpose ? element_of(lanes, matrix, column, lane / 4) : element_of(lanes, matrix, lane / 4, column);
      };
      static_cast<Matrices*>(lanes.at(lane))->words[matrix] = read(first) | read(first + 1) << 16;
    }
  });
}

void store_matrices(uint32_t row, const uint32_t* from) {
  std::array words = {from[0], from[1], from[2], from[3]};
  Matrices own{words.data(), row};
  with_warp(&own, [&](const Lanes& lanes) {
    for (int i = 0; i < 4 * 32; ++i) {
      const int matrix = i / 32, lane = i % 32;
      std::memcpy(&element_of(lanes, matrix, lane / 4, lane % 4 * 2),
                  &static_cast<Matrices*>(lanes.at(lane))->words[matrix], 4);
    }
  });
}

void tma_load(uint32_t to, const void* map_address, const int* at, uint32_t barrier, unsigned blocks) {
  const TensorMap map = *static_cast<const TensorMap*>(map_address);
  const std::array place = {at[0], at[1], at[2], at[3]};
  for (blocks = blocks == 0 ? 1U << block_rank() : blocks; blocks != 0; blocks &= blocks - 1) {
    const int rank = std::countr_zero(blocks);
    const int bytes = static_cast<int>(map.box[0] * map.box[1] * map.element_bytes);
    for_each_in_box(map, place, to, rank, [&](void* local, void*) { std::memset(local, spoilt, map.element_bytes); });
    start_in_background([=] {
      for_each_in_box(map, place, to, rank, [&](void* local, void* global) {
        uint32_t bits = 0;
        if (global) std::memcpy(&bits, global, map.element_bytes);
        if (map.rounds_to_tf32) bits = narrow(Element::tf32, std::bit_cast<float>(bits));
        std::memcpy(local, &bits, map.element_bytes);
      });
      barrier_at(barrier, rank).awaited_bytes -= bytes;
      end_phase_if_due(barrier_at(barrier, rank));
    });
  }
}

void tma_store(const void* map_address, const int* at, uint32_t from) {
  defer(Queue::boxes,
        [map = *static_cast<const TensorMap*>(map_address), place = std::array{at[0], at[1], at[2], at[3]}, from] {
          for_each_in_box(map, place, from, -1, [&](void* local, void* global) {
            if (global) std::memcpy(global, local, map.element_bytes);
          });
        });
}

void init_barrier(uint32_t barrier, int arrivals) { barrier_at(barrier, -1) = {arrivals, arrivals}; }

void arrive(uint32_t barrier, int rank, int expected_bytes) {
  Barrier& state = barrier_at(barrier, rank);
  state.awaited_bytes += expected_bytes;
  --state.awaited;
  end_phase_if_due(state);
}

void arrive_after_copies(uint32_t barrier) {
  start_in_background([copies = take_deferred(Queue::copies), barrier, rank = block_rank()] {
    for (const auto& copy : copies) copy();
    arrive(barrier, rank, 0);
  });
}

void wait(uint32_t barrier, uint32_t parity) {
  const Barrier& state = barrier_at(barrier, -1);
  block_until([&] { return state.phase % 2 != parity; });
}

void mma(Elements types, void* sums, const uint32_t* a, const uint32_t* b) {
  struct Operands {
    void* sums;
    const uint32_t *a, *b;
  } own{sums, a, b};
  with_warp(&own, [types](const Lanes& lanes) {
    const auto of = [&](int lane) { return *static_cast<Operands*>(lanes.at(lane)); };
    const int per_word = 4 / bytes_of(types.a);
    std::array<Row, 16> rows{};
    std::array<Row, 8> columns{};
    for (int k = 0; k < 8 * per_word; ++k) {
      const int word = k / per_word, shift = k % per_word * 32 / per_word;
      for (int i = 0; i < 16; ++i)
        rows.at(i).at(k) = widen(types.a, of(i % 8 * 4 + word % 4).a[i / 8 + word / 4 * 2] >> shift);
      for (int i = 0; i < 8; ++i) columns.at(i).at(k) = widen(types.b, of(i * 4 + word % 4).b[word / 4] >> shift);
    }
    for (int i = 0; i < 16 * 8; ++i) {
      const int row = i / 8, column = i % 8;
      add_product(types.a, of(row % 8 * 4 + column / 2).sums, row / 8 * 2 + column % 2, rows.at(row),
                  columns.at(column), true);
    }
  });
}

void wgmma(Elements types, int columns, void* sums, WgmmaOperand a, WgmmaOperand b, bool accumulate) {
  const int thread = thread_index() % 128, row = thread / 32 * 16 + thread % 32 / 4;
  defer(Queue::wgmmas, [=] {
    multiply_rows(types.b, columns, sums, {read_operand(types.a, a, row), read_operand(types.a, a, row + 8)}, b, thread,
                  accumulate);
  });
}

void wgmma_from_registers(Element type, int columns, float* sums, const uint32_t* a, WgmmaOperand b, bool accumulate) {
  struct Operands {
    std::array<uint32_t, 4> words;
    TwoRows rows;
  } own{{a[0], a[1], a[2], a[3]}, {}};
  with_warp(&own, [type](const Lanes& lanes) {
    for (int i = 0; i < 32 * 32; ++i) {
      const int lane = i / 32, half = i / 16 % 2, k = i % 16;
      const uint32_t word = static_cast<Operands*>(lanes.at(lane / 4 * 4 + k / 2 % 4))->words.at(half + k / 8 * 2);
      static_cast<Operands*>(lanes.at(lane))->rows.at(half).at(k) = widen(type, word >> k % 2 * 16);
    }
  });
  defer(Queue::wgmmas, [=, thread = thread_index()] {
    if (!std::equal(own.words.begin(), own.words.end(), a)) fault("a wgmma's registers change while it runs");
    multiply_rows(type, columns, sums, own.rows, b, thread, accumulate);
  });
}

}  // namespace weft::emulator
