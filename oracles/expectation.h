// What a failed check had asked for, in a form that a repro can check without the oracles. Outputs
// and storages go by their numbers in the call.
#pragma once

#include <fissure/types.h>

#include <variant>

namespace fissure::oracles::expect {

struct OutputCount {
  std::size_t count;
};

struct OutputType {
  std::size_t output;
  DType dtype;
  Dims sizes;
};

/// On the axes that are longer than 1.
struct Strides {
  std::size_t output;
  Dims strides;
};

/// No element lies past the end of the output's own storage.
struct WithinStorage {
  std::size_t output;
};

/// The output is this view of an input's storage.
struct LiesAt {
  std::size_t output;
  int storage;
  std::int64_t offset;
  Dims strides;
};

struct OutsideStorage {
  std::size_t output;
  int storage;
};

struct Apart {
  std::size_t output;
  std::size_t other;
};

struct Unchanged {
  int storage;
  std::int64_t byte;
};

using Any = std::variant<std::monostate, OutputCount, OutputType, Strides, WithinStorage, LiesAt,
                         OutsideStorage, Apart, Unchanged>;

}  // namespace fissure::oracles::expect
