#pragma once

#include "scalar_math.cuh"
#include "tiles.cuh"

// The emitter describes each operand by a struct. One that has a view is a `PlainMatrix`, or derives from it. Any other
// is gathered, and its struct has the operand's address in three pieces, so that little is left to do for each load:
//
// - `line(args, index, batch)` gives all that depends only on the index along m or n. It is called once for a tile.
// - `step(args, index, batch)` gives all that depends only on the index along k.
// - `locate(args, line, step)` combines the two into a `Source`. If the operand is computed, as `decodes` says,
//   `decode(args, line, step, part)` gives the value instead.
//
// `may_repeat` says that a tile is likely to load the same memory many times. The padding of a table of lines does
// that, and so do windows with few channels.
namespace weft {

enum class Load { view, chunks, elements, runs };

struct Source {
  u64 address;
  bool exists;  ///< If not, the elements are zero, and the address is not read.
};

struct PlainMatrix {
  struct Line {};
  static constexpr Load load = Load::view;
  /// If so, `choose` reads memory to replace a batch's coordinate with that of the operand's own matrix.
  static constexpr bool is_chosen = false;

  template <class Arguments>
  static __forceinline__ Corner choose(const Arguments& /*args*/, const Corner& corner) {
    return corner;
  }
};

/// The emitter writes a struct like this one for factors that change only from one block of k to the next. Each
/// function gives a scale for each product. A scale of the columns is the same for each `column_block` of them, or for
/// all if that is 0.
struct NoScales {
  static constexpr int column_block = 0;
  template <class Arguments, int Products>
  static __forceinline__ void of_row(const Arguments& /*args*/, int /*index*/, int /*depth*/,
                                     const int (& /*batch*/)[2], float (&scales)[Products]) {
    scales[0] = scales[Products - 1] = 1;
  }
  template <class Arguments, int Products>
  static __forceinline__ void of_column(const Arguments& args, int index, int depth, const int (&batch)[2],
                                        float (&scales)[Products]) {
    of_row(args, index, depth, batch, scales);
  }
};

/// The structs of a and b, or for attention of k and v.
template <class First, class Second, class Factors = NoScales>
struct Operands {
  using Scales = Factors;
  using A = First;
  using B = Second;
  static constexpr bool gathers = A::load != Load::view || B::load != Load::view;
  static constexpr bool reads_indices = gathers || A::is_chosen || B::is_chosen;
};

/// Gathers an operand's tiles into shared memory, one for each step along k. `Threads` threads take part, each with the
/// same chunks of every tile. It may read indices from memory, so it must be made after earlier kernels have ended.
template <class Element, class Operand, class Address, int Threads>
class Gatherer {
 public:
  /// `first` is the tiles' first index along m or n, and `extent` is the matrix's size on that axis.
  template <class Arguments>
  __forceinline__ Gatherer(const Arguments& args, u32 thread, const int (&batch)[2], int first, int extent, int depth,
                           int k)
      : row_(thread / patch_chunks), column_(thread % patch_chunks * per_chunk), k_(k), batch_{batch[0], batch[1]} {
    first += Operand::k_major ? row_ : column_;
    lines_left_ = extent - first;
    depth_ = depth + (Operand::k_major ? column_ : row_);
#pragma unroll
    for (int i = 0; i < line_count; ++i)
      lines_[i] = Address::line(args, inside<!Operand::k_major>(first + line_place(i), extent), batch);
  }

  /// Starts the next step's copy. What lies outside the matrix becomes zero.
  template <class Arguments>
  __forceinline__ void copy(const Arguments& args, u32 stage) {
    typename Address::Step steps[step_count];
#pragma unroll
    for (int i = 0; i < step_count; ++i)
      steps[i] = Address::step(args, inside<Operand::k_major>(depth_ + step_place(i), k_), batch_);
    const auto line_at = [](int row, int column) { return Operand::k_major ? row : column; };
    const auto step_at = [](int row, int column) { return Operand::k_major ? column : row; };
    const auto is_inside = [&](int line, int step) {
      return line_place(line) < lines_left_ && step_place(step) < k_ - depth_;
    };
#pragma unroll
    for (int pass = 0; pass < down * across * Operand::parts; ++pass) {
      const int part = pass % Operand::parts, row = pass / Operand::parts / across,
                chunk = pass / Operand::parts % across;
      if (row_place(row + 1) > Operand::part_rows && row_ + row_place(row) >= Operand::part_rows) break;
      const u32 to = stage + Operand::offset(row_, (column_ + column_place(chunk * width)) * size,
                                             row_place(row) + part * Operand::part_rows);
      if constexpr (Address::load == Load::chunks) {
        const int line = line_at(row, chunk), step = step_at(row, chunk);
        const Source source = Address::locate(args, lines_[line], steps[step]);
        ptx::copy_async_if<Address::may_repeat>(to, source.address, source.exists && is_inside(line, step));
      } else if constexpr (Address::decodes) {
        Vector<Element, per_chunk> elements{};
#pragma unroll
        for (int i = 0; i < width; ++i) {
          const int line = line_at(row, chunk * width + i), step = step_at(row, chunk * width + i);
          if (is_inside(line, step))
            elements.at[i] = narrow<Element>(Address::decode(args, lines_[line], steps[step], part));
        }
        ptx::shared<Vector<u32, 4>>(to) = bits_as<Vector<u32, 4>>(elements);
      } else {
        // NVRTC 13.0 may hang on branches that load the same address, as those of an operand with one row would.
        Vector<u32, 4> words{};
#pragma unroll
        for (int i = 0; i < width; ++i) {
          const int line = line_at(row, chunk * width + i), step = step_at(row, chunk * width + i);
          const Source source = Address::locate(args, lines_[line], steps[step]);
          words.at[i * size / 4] |= ptx::load_if<size>(source.address, source.exists && is_inside(line, step))
                                    << i * size % 4 * 8;
        }
        ptx::shared<Vector<u32, 4>>(to) = words;
      }
    }
    depth_ += Operand::k_major ? row_chunks * per_chunk : Operand::part_rows;
  }

 private:
  static constexpr int size = Operand::element_bytes, per_chunk = 16 / size;
  static constexpr int row_chunks = Operand::part_row_bytes / 16;
  /// Each pass of the threads covers a patch of the tile. There are `down` by `across` passes.
  static constexpr int patch_chunks = gcd(row_chunks, Threads / 8), patch_rows = Threads / patch_chunks;
  static constexpr int down = round_up(Operand::part_rows, patch_rows) / patch_rows, across = row_chunks / patch_chunks;
  /// The addresses in a chunk.
  static constexpr int width = Address::load == Load::chunks ? 1 : per_chunk;
  static constexpr int line_count = Operand::k_major ? down : across * width;
  static constexpr int step_count = Operand::k_major ? across * width : down;

  /// How far a thread's rows and columns are from its first.
  static constexpr int row_place(int i) { return i * patch_rows; }
  static constexpr int column_place(int i) { return i / width * patch_chunks * per_chunk + i % width; }
  static constexpr int line_place(int i) { return Operand::k_major ? row_place(i) : column_place(i); }
  static constexpr int step_place(int i) { return Operand::k_major ? column_place(i) : row_place(i); }

  /// An index past the end is moved inside, where its tables have entries and its chunk is aligned.
  template <bool AlongChunks>
  static __forceinline__ int inside(int index, int extent) {
    const int last = extent - (AlongChunks ? per_chunk / width : 1);
    return index < last ? index : last;
  }

  typename Address::Line lines_[line_count];
  int row_, column_, lines_left_, depth_, k_;
  int batch_[2];
};

}  // namespace weft
