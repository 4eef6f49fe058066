#include "dsl/worker/wire.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "runtime/kernel/binding.h"
#include "runtime/support/fail.h"

namespace weft {

WEFT_WIRE_FIELDS(Source, name, text)
WEFT_WIRE_FIELDS(Term, kind, integer, real, text, operands, span)
WEFT_WIRE_FIELDS(Directive, subject, name, arguments, result, span)

namespace wire {
namespace {

void read_at(const Descriptor& file, std::size_t offset, void* bytes, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = pread(file.get(), static_cast<char*>(bytes) + done, count - done, offset + done);
    if (got <= 0) fail_internal("a message between Weft and its worker is cut short");
    done += got;
  }
}

void append(const Descriptor& file, const void* bytes, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t written = ::write(file.get(), static_cast<const char*>(bytes) + done, count - done);
    if (written < 0) fail(Error::cannot_write, "cannot write to shared memory: {}", std::strerror(errno));
    done += written;
  }
}

Descriptor file_of(std::string_view bytes) {
  Descriptor file = memory_file();
  append(file, bytes.data(), bytes.size());
  return file;
}

/// The elements that a view spans, gaps included: how many lie before its first element, and how many there are in all.
std::pair<std::int64_t, std::int64_t> elements_spanned(const Shape& shape, const Shape& strides) {
  std::int64_t before = 0, count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {0, 0};
    const std::int64_t reach = (shape[axis] - 1) * strides[axis];
    before += std::max<std::int64_t>(-reach, 0);
    count += std::abs(reach);
  }
  return {before, count};
}

}  // namespace

void Writer::put(Scalar scalar) { scalars_.push_back(std::move(scalar)); }

void Writer::put_bytes(const void* bytes, std::size_t count) { append(file_, bytes, count); }

Descriptor Writer::finish() {
  nlohmann::json array = nlohmann::json::array();
  for (Scalar& scalar : scalars_) std::visit([&](auto& value) { array.push_back(std::move(value)); }, scalar);
  const std::vector<std::uint8_t> cbor = nlohmann::json::to_cbor(array);
  const std::size_t length = cbor.size();
  put_bytes(cbor.data(), length);
  put_bytes(&length, sizeof length);  // It comes last, so that the reader can find the array's start.
  return std::move(file_);
}

std::string Writer::finish_as_bytes() {
  const Descriptor file = finish();
  std::string bytes(lseek(file.get(), 0, SEEK_END), '\0');
  read_at(file, 0, bytes.data(), bytes.size());
  return bytes;
}

Reader::Reader(std::string_view bytes) : Reader(file_of(bytes)) {}

Reader::Reader(Descriptor file) : file_(std::move(file)) {
  std::size_t length = 0;
  const std::size_t end = lseek(file_.get(), 0, SEEK_END) - sizeof length;
  read_at(file_, end, &length, sizeof length);
  std::vector<std::uint8_t> cbor(length);
  read_at(file_, end - length, cbor.data(), length);
  for (const nlohmann::json& value : nlohmann::json::from_cbor(cbor)) {
    scalars_.push_back(value.is_string()         ? Scalar(value.get<std::string>())
                       : value.is_number_float() ? Scalar(value.get<double>())
                                                 : Scalar(value.get<std::int64_t>()));
  }
}

Scalar Reader::take() { return std::move(scalars_.at(next_scalar_++)); }

void Reader::take_bytes(void* bytes, std::size_t count) {
  read_at(file_, next_byte_, bytes, count);
  next_byte_ += count;
}

template <>
void Codec<Span>::write(Writer& out, const Span& value) {
  const std::size_t index = std::ranges::find(out.sources, value.source) - out.sources.begin();
  out.write(index, value.begin, value.end);
  if (index < out.sources.size()) return;
  out.sources.push_back(value.source);
  out.write(value.source ? std::optional(*value.source) : std::nullopt);
}

template <>
Span Codec<Span>::read(Reader& in) {
  const auto [index, begin, end] = in.read<std::array<std::size_t, 3>>();
  if (index == in.sources.size()) {
    const auto source = in.read<std::optional<Source>>();
    in.sources.push_back(source ? std::make_shared<Source>(*source) : nullptr);
  }
  return {in.sources.at(index), begin, end};
}

template <>
void Codec<Error>::write(Writer& out, const Error& value) {
  out.write(value.code(), value.cause(), value.hint(), value.span());
}

template <>
Error Codec<Error>::read(Reader& in) {
  return read_parts<Error, std::tuple<Error::Code, std::string, std::string, Span>>(in);
}

template <>
void Codec<Schedule>::write(Writer& out, const Schedule& value) {
  out.write(value.directives);
}

template <>
Schedule Codec<Schedule>::read(Reader& in) {
  return {in.read<std::vector<Directive>>()};
}

template <>
void Codec<Target>::write(Writer& out, const Target& value) {
  out.write(value.halide(), value.arch());
}

template <>
Target Codec<Target>::read(Reader& in) {
  return read_parts<Target, std::array<std::string, 2>>(in);
}

template <>
void Codec<Tensor>::write(Writer& out, const Tensor& value) {
  const Tensor tensor = value.to(Device::cpu);
  const bool has_elements = !is_shape_only(tensor);
  out.write(tensor.type(), tensor.shape(), tensor.strides(), has_elements);
  const auto [before, count] = elements_spanned(tensor.shape(), tensor.strides());
  const std::size_t width = size_of(tensor.type());
  if (has_elements) out.put_bytes(tensor.data<char>() - before * width, count * width);
}

/// The elements move into an ordinary allocation, since a kernel is timed differently on the pages of a shared file.
template <>
Tensor Codec<Tensor>::read(Reader& in) {
  const auto [type, shape, strides, has_elements] = in.read<std::tuple<DType, Shape, Shape, bool>>();
  if (!has_elements) return shape_only(type, shape, strides);
  const auto [before, count] = elements_spanned(shape, strides);
  const auto memory = std::make_shared<Tensor>(type, Shape{count});
  in.take_bytes(memory->data(), memory->bytes());
  return Tensor::wrap(memory->data<char>() + before * size_of(type), type, shape, strides, Device::cpu, memory);
}

}  // namespace wire
}  // namespace weft
