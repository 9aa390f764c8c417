#include "oracles/compare.h"

#include <cstring>
#include <set>

namespace fissure::oracles {
namespace {

constexpr std::size_t kExamples = 8;
constexpr std::int64_t kMapSide = 64;

/// Bounds say little once they are wider than this share of the element's magnitude and of a
/// typical one's: a misplaced element would often fall within them.
constexpr double kWidestShare = 1.0 / 8;

/// Calls `visit(position, element)` in row-major order.
template <typename Visit>
void for_each_element(const Actual& actual, Visit visit) {
  const int size = size_of(actual.view.dtype);
  std::int64_t position = 0;
  for_each_offset(actual.view,
                  [&](std::int64_t offset) { visit(position++, actual.buffer + offset * size); });
}

bool same_element(const std::byte* a, const std::byte* b, DType dtype) {
  const int size = size_of(part_of(dtype));
  if (is_complex(dtype)) {
    return same_element(a, b, part_of(dtype)) && same_element(a + size, b + size, part_of(dtype));
  }
  const bool equal = size == 4   ? std::memcmp(a, b, 4) == 0
                     : size == 8 ? std::memcmp(a, b, 8) == 0
                     : size == 2 ? std::memcmp(a, b, 2) == 0
                                 : *a == *b;
  return equal || (load(a, dtype).nan && load(b, dtype).nan);
}

bool is_poison(const std::byte* element, DType dtype, std::byte poison) {
  return std::all_of(element, element + size_of(dtype), [&](std::byte b) { return b == poison; });
}

std::vector<std::byte> packed(const Actual& actual) {
  const int size = size_of(actual.view.dtype);
  std::vector<std::byte> bytes(element_count(actual.view.sizes) * size);
  for_each_element(actual, [&](std::int64_t position, const std::byte* element) {
    std::memcpy(&bytes[position * size], element, size);
  });
  return bytes;
}

double number_of(std::int64_t key, DType dtype) {
  return is_floating(dtype) ? real_of(key) : static_cast<double>(key);
}

Scalar scalar_of(std::int64_t key, DType dtype) {
  if (is_floating(dtype)) return real_of(key);
  return dtype == DType::Bool ? Scalar(key != 0) : Scalar(key);
}

/// The median magnitude of a sample of the elements that are finite and not zero.
double typical_magnitude(Bytes elements, DType dtype) {
  const std::size_t step = (elements.size() / size_of(dtype) / 1024 | 1) * size_of(dtype);
  std::vector<double> magnitudes;
  for (std::size_t at = 0; at < elements.size(); at += step) {
    const Bound x = load(&elements[at], dtype);
    const double magnitude = x.nan ? 0 : std::fabs(number_of(x.low, dtype));
    if (magnitude != 0 && magnitude != kInfinity) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 1;
  const auto middle = magnitudes.begin() + magnitudes.size() / 2;
  std::nth_element(magnitudes.begin(), middle, magnitudes.end());
  return *middle;
}

bool too_wide(const Bound& bound, DType dtype, double typical) {
  const Bound ends = settled(bound, dtype);
  if (ends.low >= ends.high) return false;
  const double largest = is_floating(dtype) ? format_of(dtype).largest : kInfinity;
  const double low = std::clamp(number_of(ends.low, dtype), -largest, largest);
  const double high = std::clamp(number_of(ends.high, dtype), -largest, largest);
  return high - low > kWidestShare * std::max({low, -high, typical});
}

void note_wrong(Mismatch& mismatch, std::int64_t position) {
  const std::int64_t columns = mismatch.sizes.empty() ? 1 : mismatch.sizes.back();
  const std::int64_t rows = element_count(mismatch.sizes) / columns;
  const std::int64_t height = std::min(rows, kMapSide);
  const std::int64_t width = std::min(columns, kMapSide);
  if (mismatch.wrong++ == 0) mismatch.map.assign(height, std::string(width, '.'));
  mismatch.map[position / columns * height / rows][position % columns * width / columns] = '#';
}

Dims index_of(std::int64_t position, const Dims& sizes) {
  Dims index = row_major_strides(sizes);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    index[axis] = position / index[axis] % sizes[axis];
  }
  return index;
}

class Comparer {
 public:
  Comparer(const Actual& actual, Bytes eager, CallBounds& bounds, Value value, bool trust_eager,
           std::optional<std::byte> poison)
      : result{.mismatch = {.sizes = actual.view.sizes}},
        actual_(actual),
        eager_(eager),
        bounds_(bounds),
        value_(value),
        trust_eager_(trust_eager),
        poison_(poison),
        stored_(actual.view.dtype),
        dtype_(part_of(stored_)),
        offsets_{actual.view.sizes, actual.view.strides, actual.view.offset},
        typical_(typical_magnitude(eager, dtype_)) {}

  void judge(const Positions& positions) {
    std::vector<SharedBounds> parts(part_count(stored_));
    for (int part = 0; part < parts.size(); ++part)
      parts[part] = bounds_.at(value_, positions, part);
    const Positions offsets = offsets_(positions);
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const std::byte* element = actual_.buffer + offsets[i] * size_of(stored_);
      // An element counts once, for the first of its parts that is wrong, or else too wide.
      bool wide = false;
      bool right = true;
      for (int part = 0; right && part < parts.size(); ++part) {
        right = judge(positions[i], element, part, (*parts[part])[i], wide);
      }
      result.unjudged += right && wide;
    }
    judged_ += positions.size();
  }

  /// A misplaced, stale or unwritten element is further from eager's than rounding takes any. So
  /// the worst element of each of the worst pieces comes first, and then those pieces whole.
  void judge_suspects(Effort effort) {
    std::int64_t suspects = 0;
    const std::vector<Piece> pieces = worst_pieces_first(suspects);
    const std::span alone = std::span(pieces).first(std::min(pieces.size(), kJudgedAlone));
    bounds_.allow(effort.depth);
    try {
      for (const Piece& piece : alone) {
        judge(Positions(piece.worst, 1));
        if (judged_ == 1) bounds_.allow(effort.breadth);
      }
      for (std::size_t i = 0; i < pieces.size(); ++i) {
        judge(suspects_around(pieces[i].worst, /*with_it=*/i >= alone.size()));
      }
    } catch (const TooCostly&) {
      result.is_sample = true;
      result.out_of_reach = judged_ == 0;
      const double share = judged_ == 0 ? 1 : static_cast<double>(result.unjudged) / judged_;
      result.unjudged = std::llround(share * suspects);
    }
  }

  Comparison result;

 private:
  static constexpr std::int64_t kPiece = 1024;
  static constexpr std::size_t kJudgedAlone = 64;

  struct Piece {
    double distance = -1;
    std::int64_t worst = 0;
  };

  [[nodiscard]] const std::byte* expected_at(std::int64_t position) const {
    return &eager_[position * size_of(stored_)];
  }

  [[nodiscard]] bool is_suspect(std::int64_t position, const std::byte* element) const {
    return !trust_eager_ || !same_element(element, expected_at(position), stored_);
  }

  std::vector<Piece> worst_pieces_first(std::int64_t& suspects) const {
    std::vector<Piece> pieces(element_count(actual_.view.sizes) / kPiece + 1);
    for_each_element(actual_, [&](std::int64_t position, const std::byte* element) {
      if (!is_suspect(position, element)) return;
      ++suspects;
      for (int at = 0; at < size_of(stored_); at += size_of(dtype_)) {
        const double found = number_of(load(element + at, dtype_).low, dtype_);
        const double expected = number_of(load(expected_at(position) + at, dtype_).low, dtype_);
        double distance = std::fabs(found - expected) / (std::fabs(expected) + typical_);
        if (std::isnan(distance)) distance = kInfinity;
        Piece& piece = pieces[position / kPiece];
        if (distance > piece.distance) piece = {distance, position};
      }
    });
    std::erase_if(pieces, [](const Piece& piece) { return piece.distance < 0; });
    std::ranges::sort(pieces, {}, [](const Piece& p) { return std::pair(-p.distance, p.worst); });
    return pieces;
  }

  [[nodiscard]] Positions suspects_around(std::int64_t worst, bool with_it) const {
    const std::int64_t first = worst / kPiece * kPiece;
    const std::int64_t end = std::min(first + kPiece, element_count(actual_.view.sizes));
    Dims positions;
    for (std::int64_t position = first; position < end; ++position) {
      if ((with_it || position != worst) &&
          is_suspect(position, actual_.buffer + offsets_(position) * size_of(stored_))) {
        positions.push_back(position);
      }
    }
    return Positions(std::move(positions));
  }

  /// Whether that part of the element is right.
  bool judge(std::int64_t position, const std::byte* element, int part, const Bound& bound,
             bool& wide) {
    const std::byte* own = element + part * size_of(dtype_);
    const std::byte* eagers = expected_at(position) + part * size_of(dtype_);
    const Bound expected = load(eagers, dtype_);
    result.eager_outside += !bound.holds(expected);
    if (trust_eager_ && same_element(own, eagers, dtype_)) return true;
    const Bound found = load(own, dtype_);
    if (bound.holds(found)) {
      wide = wide || too_wide(bound, dtype_, typical_);
      return true;
    }
    note_wrong(result.mismatch, position);
    result.poisoned += poison_ && is_poison(own, dtype_, *poison_);
    if (result.mismatch.examples.size() == kExamples) return false;
    std::string text = describe(expected, dtype_);
    if (const std::string ends = describe(bound, dtype_); ends != text) text += ", bounds " + ends;
    Mismatch::Element example = {index_of(position, actual_.view.sizes), text,
                                 describe(found, dtype_)};
    // As in torch.view_as_real, a last index picks the part.
    if (is_complex(stored_)) example.index.push_back(part);
    example.nan_allowed = bound.nan;
    if (const Bound ends = settled(bound, dtype_); bound.has_numbers()) {
      example.allowed.emplace(scalar_of(ends.low, dtype_), scalar_of(ends.high, dtype_));
    }
    result.mismatch.examples.push_back(std::move(example));
    return false;
  }

  const Actual& actual_;
  Bytes eager_;
  CallBounds& bounds_;
  Value value_;
  bool trust_eager_;
  std::optional<std::byte> poison_;
  DType stored_;
  DType dtype_;  // Of its parts.
  Mapping offsets_;
  double typical_;
  std::int64_t judged_ = 0;
};

}  // namespace

bool equal_bits(const Actual& actual, Bytes elements) {
  const View& view = actual.view;
  const int size = size_of(view.dtype);
  if (elements.empty() ||
      (view.strides == row_major_strides(view.sizes) &&
       std::memcmp(actual.buffer + view.offset * size, elements.data(), elements.size()) == 0)) {
    return true;
  }
  bool equal = true;
  for_each_element(actual, [&](std::int64_t position, const std::byte* element) {
    equal = equal && same_element(element, &elements[position * size], view.dtype);
  });
  return equal;
}

bool equal_bits(const Actual& a, const Actual& b) {
  const View& view = b.view;
  const std::size_t bytes = element_count(view.sizes) * size_of(view.dtype);
  if (bytes == 0) return true;
  if (view.strides != row_major_strides(view.sizes)) return equal_bits(a, packed(b));
  return equal_bits(a, Bytes(b.buffer + view.offset * size_of(view.dtype), bytes));
}

std::int64_t count_poisoned(const Actual& a, std::byte poison_a, const Actual& b,
                            std::byte poison_b) {
  const DType dtype = a.view.dtype;
  const std::vector<std::byte> others = packed(b);
  std::int64_t count = 0;
  for_each_element(a, [&](std::int64_t position, const std::byte* element) {
    count += is_poison(element, dtype, poison_a) &&
             is_poison(&others[position * size_of(dtype)], dtype, poison_b);
  });
  return count;
}

Comparison compare(const Actual& actual, Bytes eager, CallBounds& bounds, Value value,
                   bool trust_eager, std::optional<std::byte> poison, Effort effort) {
  Comparer comparer(actual, eager, bounds, value, trust_eager, poison);
  if (bounds.is_whole()) {
    comparer.judge(Positions(0, element_count(actual.view.sizes)));
  } else {
    comparer.judge_suspects(effort);
  }
  return comparer.result;
}

}  // namespace fissure::oracles
