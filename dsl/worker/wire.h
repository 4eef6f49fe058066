#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>

#include <filesystem>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "runtime/support/spawn.h"

/// Lets a struct cross to the worker and back. Use it in the struct's own namespace, and list every field in order:
/// one that is left out is a compile error.
#define WEFT_WIRE_FIELDS(Type, ...)            \
  inline auto wire_fields(const Type& whole) { \
    const auto& [__VA_ARGS__] = whole;         \
    return std::tie(__VA_ARGS__);              \
  }

/// The messages between a host and its worker. A message is a file in shared memory. It holds the raw bytes of its
/// tensors, and then a CBOR array of all its numbers and strings. Values are read in the order in which they were
/// written, and nothing names them, since both sides are built from the same sources.
namespace weft::wire {

using Scalar = std::variant<std::int64_t, double, std::string>;

class Writer;
class Reader;

/// Covers numbers, enums, strings, paths, optionals, tuples, containers, the structs that have WEFT_WIRE_FIELDS, and
/// the classes for which it is specialised below.
template <class T>
struct Codec {
  static void write(Writer& out, const T& value);
  static T read(Reader& in);
};

class Writer {
 public:
  template <class... T>
  void write(const T&... values) {
    (Codec<T>::write(*this, values), ...);
  }
  void put(Scalar scalar);
  void put_bytes(const void* bytes, std::size_t count);
  /// Completes the message, and returns its file.
  Descriptor finish();
  /// The same, for a message that is to leave this machine.
  std::string finish_as_bytes();

  /// The schedule texts that the message has so far. Each is sent once, however many Spans refer to it.
  std::vector<std::shared_ptr<const Source>> sources;

 private:
  Descriptor file_ = memory_file();
  std::vector<Scalar> scalars_;
};

class Reader {
 public:
  explicit Reader(Descriptor file);
  explicit Reader(std::string_view bytes);

  template <class T>
  T read() {
    return Codec<T>::read(*this);
  }
  Scalar take();
  void take_bytes(void* bytes, std::size_t count);

  std::vector<std::shared_ptr<const Source>> sources;

 private:
  Descriptor file_;
  std::vector<Scalar> scalars_;
  std::size_t next_scalar_ = 0;
  std::size_t next_byte_ = 0;
};

template <class T>
concept IsText = std::same_as<T, std::string> || std::same_as<T, std::filesystem::path>;
template <class T>
concept IsOptional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept IsTuple = requires { std::tuple_size<T>::value; };

template <class T>
void Codec<T>::write(Writer& out, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    out.put(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    out.put(static_cast<double>(value));
  } else if constexpr (IsText<T>) {
    out.put(std::string(value));
  } else if constexpr (IsOptional<T>) {
    out.write(value.has_value());
    if (value) out.write(*value);
  } else if constexpr (IsTuple<T>) {
    std::apply([&](const auto&... parts) { out.write(parts...); }, value);
  } else if constexpr (std::ranges::range<T>) {
    out.write(value.size());
    for (const auto& item : value) out.write(item);
  } else {
    out.write(wire_fields(value));
  }
}

/// Makes a T of values that have the types of the tuple `Parts`. The braces have them read from left to right.
template <class T, class Parts>
T read_parts(Reader& in) {
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    return T{in.read<std::remove_cvref_t<std::tuple_element_t<i, Parts>>>()...};
  }(std::make_index_sequence<std::tuple_size_v<Parts>>());
}

template <class T>
T Codec<T>::read(Reader& in) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<T>(std::get<std::int64_t>(in.take()));
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::get<double>(in.take());
  } else if constexpr (IsText<T>) {
    return std::get<std::string>(in.take());
  } else if constexpr (IsOptional<T>) {
    return in.read<bool>() ? T(in.read<typename T::value_type>()) : std::nullopt;
  } else if constexpr (IsTuple<T>) {
    return read_parts<T, T>(in);
  } else if constexpr (std::ranges::range<T>) {
    T items;
    for (auto left = in.read<std::size_t>(); left > 0; --left)
      items.insert(items.end(), in.read<typename T::value_type>());
    return items;
  } else {
    return read_parts<T, decltype(wire_fields(std::declval<T>()))>(in);
  }
}

/// Declares that a class has a `write` and a `read` of its own, which are compiled once.
#define WEFT_WIRE_CLASS(Type)                              \
  template <>                                              \
  void Codec<Type>::write(Writer& out, const Type& value); \
  template <>                                              \
  auto Codec<Type>::read(Reader& in) -> Type

WEFT_WIRE_CLASS(Algorithm);
WEFT_WIRE_CLASS(Error);
WEFT_WIRE_CLASS(Schedule);
WEFT_WIRE_CLASS(Span);
WEFT_WIRE_CLASS(Target);
WEFT_WIRE_CLASS(Tensor);  // It arrives on the CPU, with the same strides.

}  // namespace weft::wire

namespace weft {

WEFT_WIRE_FIELDS(GeneratorOptions, target, types, ranks, type, params)

}  // namespace weft
