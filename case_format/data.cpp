#include "case_format/data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <set>

#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"

namespace fissure::corpus {
namespace {

constexpr std::int64_t kChunk = 512;

// Every product fits an int64, so that PyTorch can compute the same.
std::uint32_t hash(std::uint64_t seed, std::int64_t position) {
  constexpr std::uint32_t kMultiplier = 0x45d9f3b;
  const std::uint64_t start = position + ((seed * 0x9e3779b9) & 0xffff'ffff);
  std::uint32_t h = static_cast<std::uint32_t>(start ^ (start >> 16)) * kMultiplier;
  h = (h ^ (h >> 16)) * kMultiplier;
  return h ^ (h >> 16);
}

// Turns a recipe into elements, a chunk at a time.
class Recipe {
 public:
  explicit Recipe(const Storage& storage) : data_(storage.data), dtype_(part_of(storage.dtype)) {
    if (data_.kind == Data::Kind::Special) {
      for (const Scalar& value : special_values(dtype_)) special_.push_back(to_bits(value, dtype_));
    }
    if (data_.kind == Data::Kind::Values && data_.values.empty() && storage.elements > 0) {
      refuse("a storage of {} elements has an empty list of values", storage.elements);
    }
  }

  void compute(std::int64_t first, std::int64_t count, Bits* result) const {
    if (data_.kind == Data::Kind::Values) {
      for (std::int64_t i = 0; i < count; ++i) {
        result[i] = to_bits(data_.values[(first + i) % data_.values.size()], dtype_);
      }
      return;
    }
    std::array<Bits, kChunk> reals;
    const bool whole = data_.kind == Data::Kind::Integers;
    const double width = data_.high - data_.low + (whole ? 1 : 0);
    for (std::int64_t i = 0; i < count; ++i) {
      double step = hash(data_.seed, first + i) * 0x1p-32 * width;
      if (whole) step = static_cast<double>(static_cast<std::int64_t>(step));
      reals[i] = std::bit_cast<Bits>(data_.low + step);
    }
    convert(reals.data(), count, result);
    for (std::int64_t i = 0; i < count && !special_.empty(); ++i) {
      const std::uint32_t h = hash(data_.seed, first + i);
      if (h % 8 == 0) result[i] = special_[h / 8 % special_.size()];
    }
  }

 private:
  // The narrow floats are reached through f32, as torch reaches them.
  void convert(const Bits* reals, std::int64_t count, Bits* result) const {
    if (!is_narrow(dtype_)) {
      cast_function(DType::F64, dtype_)(result, reals, nullptr, nullptr, count);
      return;
    }
    std::array<Bits, kChunk> singles;
    cast_function(DType::F64, DType::F32)(singles.data(), reals, nullptr, nullptr, count);
    cast_function(DType::F32, dtype_)(result, singles.data(), nullptr, nullptr, count);
  }

  const Data& data_;
  DType dtype_;
  std::vector<Bits> special_;
};

template <typename Word>
void fill_words(const Storage& storage, Word* memory) {
  const Recipe recipe(storage);
  const std::int64_t period = storage.data.kind == Data::Kind::Values
                                  ? std::min(storage.elements, std::ssize(storage.data.values))
                                  : storage.elements;
  std::array<Bits, kChunk> chunk;
  for (std::int64_t first = 0; first < period; first += kChunk) {
    const std::int64_t count = std::min(kChunk, period - first);
    recipe.compute(first, count, chunk.data());
    for (std::int64_t i = 0; i < count; ++i) memory[first + i] = static_cast<Word>(chunk[i]);
  }
  for (std::int64_t done = period; done < storage.elements; done *= 2) {
    std::memcpy(memory + done, memory, std::min(done, storage.elements - done) * sizeof(Word));
  }
}

std::vector<Scalar> special_reals(double largest, double least_normal, double least) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  return {kNan, kInfinity, -kInfinity, 0.0, -0.0, largest, -largest, least_normal, least, -least};
}

std::vector<Scalar> special_integers(std::int64_t largest) {
  return {-largest - 1, largest, std::int64_t{0}, std::int64_t{-1}};
}

std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return kMaxElements + 1;
  return std::min(product, kMaxElements + 1);
}

}  // namespace

Storage as_parts(Storage storage) {
  storage.elements *= part_count(storage.dtype);
  storage.dtype = part_of(storage.dtype);
  return storage;
}

void fill(const Storage& storage, void* memory) {
  if (is_complex(storage.dtype)) return fill(as_parts(storage), memory);
  switch (size_of(storage.dtype)) {
    case 8:
      return fill_words(storage, static_cast<std::uint64_t*>(memory));
    case 4:
      return fill_words(storage, static_cast<std::uint32_t*>(memory));
    case 2:
      return fill_words(storage, static_cast<std::uint16_t*>(memory));
    default:
      return fill_words(storage, static_cast<std::uint8_t*>(memory));
  }
}

Scalar element_at(const Storage& storage, std::int64_t position) {
  Bits bits = 0;
  Recipe(storage).compute(position, 1, &bits);
  return from_bits(bits, storage.dtype);
}

std::vector<Scalar> special_values(DType dtype) {
  switch (dtype) {
    case DType::F64:
    case DType::C128:
      return special_reals(0x1.fffffffffffffp1023, 0x1p-1022, 0x1p-1074);
    case DType::F32:
    case DType::C64:
      return special_reals(0x1.fffffep127, 0x1p-126, 0x1p-149);
    case DType::F16:
      return special_reals(0x1.ffcp15, 0x1p-14, 0x1p-24);
    case DType::BF16:
      return special_reals(0x1.fep127, 0x1p-126, 0x1p-133);
    case DType::I64:
      return special_integers(std::numeric_limits<std::int64_t>::max());
    case DType::I32:
      return special_integers(std::numeric_limits<std::int32_t>::max());
    case DType::I16:
      return special_integers(std::numeric_limits<std::int16_t>::max());
    case DType::I8:
      return special_integers(std::numeric_limits<std::int8_t>::max());
    case DType::U8:
      return {std::int64_t{128}, std::int64_t{127}, std::int64_t{0}, std::int64_t{255}};
    case DType::F8E4M3: {
      std::vector<Scalar> values = special_reals(448, 0x1p-6, 0x1p-9);
      for (Scalar& value : values) value = held_as(value, dtype);
      return values;
    }
    case DType::F8E5M2:
      return special_reals(0x1.cp15, 0x1p-14, 0x1p-16);
    case DType::Bool:
      break;
  }
  return {};
}

std::int64_t element_count(const Dims& sizes) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count = saturating_product(count, size);
  return count;
}

std::int64_t storage_needed(const TensorArgument& tensor) {
  if (element_count(tensor.sizes) == 0) return tensor.offset;
  std::int64_t needed = std::min(tensor.offset, kMaxElements) + 1;
  for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    needed += saturating_product(tensor.sizes[axis] - 1, tensor.strides[axis]);
  }
  return std::min(needed, kMaxElements + 1);
}

Dims row_major_strides(const Dims& sizes) {
  Dims strides(sizes.size());
  std::int64_t stride = 1;
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = saturating_product(stride, std::max<std::int64_t>(sizes[axis], 1));
  }
  return strides;
}

bool shares_a_storage(const Call& call) {
  std::set<int> used;
  return std::ranges::any_of(call.arguments, [&](const Argument& argument) {
    const auto* tensor = std::get_if<TensorArgument>(&argument);
    return tensor != nullptr && !used.insert(tensor->storage).second;
  });
}

bool has_symbolic_one(const Node& input, const Argument& argument) {
  const auto* tensor = std::get_if<TensorArgument>(&argument);
  if (tensor == nullptr) return false;
  for (std::size_t axis = 0; axis < std::min(input.shape.size(), tensor->sizes.size()); ++axis) {
    if (input.shape[axis] == kSymbolic && tensor->sizes[axis] == 1) return true;
  }
  return false;
}

}  // namespace fissure::corpus
