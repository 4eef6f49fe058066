#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// How a picture's samples are to be shown, and what is written about it. Weft never applies any of it.
struct PictureMetadata {
  /// Pixels to the metre along x and y, or only their ratio.
  struct Density {
    std::uint32_t x = 1, y = 1;
    bool is_per_metre = false;

    bool operator==(const Density&) const = default;
  };

  /// A chunk of text as PNG stores it, which may be compressed.
  struct Text {
    std::string chunk;  ///< "tEXt", "zTXt" or "iTXt".
    std::string data;

    bool operator==(const Text&) const = default;
  };

  std::string icc_profile;                              ///< Its bytes, uncompressed.
  std::optional<std::uint8_t> srgb_intent;              ///< The ICC rendering intent, if the samples are sRGB.
  std::optional<double> gamma;                          ///< The exponent of the encoding, such as 0.45455.
  std::optional<std::array<double, 8>> chromaticities;  ///< The x and y of white, red, green and blue.
  /// The code points of ITU-T H.273: primaries, transfer function, matrix and full range.
  std::optional<std::array<std::uint8_t, 4>> code_points;
  std::string exif;  ///< From its TIFF header on. It holds the orientation.
  std::optional<Density> density;
  /// Some programs keep the orientation or the profile here, as XMP or as hexadecimal digits.
  std::vector<Text> texts;
  /// The pixels along x and y that share a sample of colour in a JPEG file, so {2, 2} is 4:2:0.
  std::optional<std::array<int, 2>> chroma_subsampling;

  bool operator==(const PictureMetadata&) const = default;
};

}  // namespace weft
