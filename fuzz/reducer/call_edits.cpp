// Edits that leave the ops as they are: calls, options, layouts, dtypes and data.
#include <algorithm>
#include <bit>

#include "case_format/data.h"
#include "case_format/spelling.h"
#include "compiler/graph/arithmetic.h"
#include "fuzz/reducer/edits.h"

namespace fissure::fuzz {
namespace {

using corpus::Data;
using corpus::TensorArgument;

template <typename Predicate>
void keep_calls(Draft& draft, Predicate keeps) {
  for (std::size_t call = draft.calls.size(); call-- > 0;) {
    if (keeps(call)) continue;
    draft.calls.erase(draft.calls.begin() + call);
    for (DraftNode& node : draft.nodes) {
      if (node.op == Op::Input) node.arguments.erase(node.arguments.begin() + call);
    }
  }
}

void make_static(DraftNode& node, int axis) {
  for_each_tensor(node, [&](std::size_t, const TensorArgument& tensor) {
    if (axis < std::ssize(tensor.sizes)) node.shape[axis] = tensor.sizes[axis];
  });
}

void unshare(Draft& draft, Value input) {
  for_each_tensor(draft[input], [&](std::size_t call, TensorArgument& tensor) {
    std::vector<corpus::Storage>& storages = draft.calls[call].storages;
    storages.push_back(corpus::Storage(storages[tensor.storage]));
    tensor.storage = static_cast<int>(storages.size()) - 1;
  });
}

void make_plain(Draft& draft, Value input) {
  DraftNode& node = draft[input];
  node.layout = {};
  node.on_host = false;
  unshare(draft, input);
  for_each_tensor(node, [](std::size_t, TensorArgument& tensor) {
    tensor.strides = corpus::row_major_strides(tensor.sizes);
    tensor.offset = 0;
  });
}

void simplify_declaration(const DraftNode& node, Value input, Edits& edits) {
  edits.emplace_back([=](Draft& draft) { draft[input].layout = {}; });
  edits.emplace_back([=](Draft& draft) { draft[input].layout.contiguity.clear(); });
  for (std::size_t i = 0; i < node.layout.transforms.size(); ++i) {
    edits.emplace_back([=](Draft& draft) {
      Layout& layout = draft[input].layout;
      layout.transforms.erase(layout.transforms.begin() + i);
      layout.contiguity.clear();
    });
  }
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (node.shape[axis] == kSymbolic)
      edits.emplace_back([=](Draft& draft) { make_static(draft[input], axis); });
  }
}

void simplify_placement(const DraftNode& node, Value input, Edits& edits) {
  using Change = void (*)(TensorArgument&);
  constexpr Change kChanges[] = {
      [](TensorArgument& tensor) { tensor.strides = corpus::row_major_strides(tensor.sizes); },
      close_gaps,
      [](TensorArgument& tensor) { tensor.offset = 0; },
      [](TensorArgument& tensor) { tensor.offset = std::min<std::int64_t>(tensor.offset, 1); },
      [](TensorArgument& tensor) { tensor.offset /= 2; },
  };
  edits.emplace_back([=](Draft& draft) { unshare(draft, input); });
  for (const Change change : kChanges) {
    edits.emplace_back([=](Draft& draft) {
      for_each_tensor(draft[input], [&](std::size_t, TensorArgument& tensor) { change(tensor); });
    });
    for_each_tensor(node, [&](std::size_t call, const TensorArgument&) {
      edits.emplace_back(
          [=](Draft& draft) { change(std::get<TensorArgument>(draft[input].arguments[call])); });
    });
  }
}

void retype(Draft& draft, DType from, DType to) {
  const auto convert = [&](Scalar& value) { value = held_as(value, to); };
  for (DraftNode& node : draft.nodes) {
    if (node.dtype != from) continue;
    node.dtype = to;
    for (corpus::Argument& argument : node.arguments) {
      if (auto* scalar = std::get_if<Scalar>(&argument)) convert(*scalar);
    }
  }
  for (DraftCall& call : draft.calls) {
    for (corpus::Storage& storage : call.storages) {
      if (storage.dtype == from) storage = {to, storage.elements, converted(storage.data, to)};
    }
  }
}

// Simpler first. Each has fewer or plainer values than `storage` has.
std::vector<Data> simpler_data(const corpus::Storage& storage, std::uint64_t seed) {
  constexpr std::int64_t kFewElements = 8;
  const Data& data = storage.data;
  if (data.kind == Data::Kind::Integers && data.low >= 0 && data.high <= 9) {
    return {{data.kind, data.low, data.high, std::min(seed, data.seed)}};
  }
  std::vector<Data> simpler = {converted({Data::Kind::Integers, 1, 9, seed}, storage.dtype)};
  if (data.kind == Data::Kind::Values) {
    const auto half = data.values.begin() + data.values.size() / 2;
    if (half == data.values.begin()) return simpler;
    simpler.push_back({.kind = data.kind, .values = {data.values.begin(), half}});
    simpler.push_back({.kind = data.kind, .values = {half, data.values.end()}});
  } else if (data.kind == Data::Kind::Special && storage.elements <= kFewElements) {
    Data& listed = simpler.emplace_back(Data{Data::Kind::Values});
    for (std::int64_t i = 0; i < std::max<std::int64_t>(storage.elements, 1); ++i) {
      listed.values.push_back(corpus::element_at(storage, i));
    }
  } else if (data.seed > seed) {
    simpler.push_back({data.kind, data.low, data.high, seed});
  }
  return simpler;
}

}  // namespace

Edits drop_calls(const Subject& subject) {
  const std::size_t calls = subject.draft.calls.size();
  Edits edits;
  if (calls < 2) return edits;
  // Valid calls go first, since an invalid one holds on to the op that refuses it.
  for (const bool is_invalid : {false, true}) {
    for (std::size_t only = 0; only < calls; ++only) {
      if (subject.draft.calls[only].must_refuse != is_invalid) continue;
      edits.emplace_back(
          [=](Draft& draft) { keep_calls(draft, [&](std::size_t call) { return call == only; }); });
    }
  }
  for (std::size_t count = std::bit_floor(calls - 1); count > 0; count /= 2) {
    for (std::size_t part = 0; part * count < calls; ++part) {
      edits.emplace_back([=](Draft& draft) {
        keep_calls(draft, [&](std::size_t call) { return call / count != part; });
      });
    }
  }
  return edits;
}

Edits simplify_options(const Subject& subject) {
  const Options& options = subject.draft.options;
  Edits edits = {
      [](Draft& draft) { draft.options.disabled.clear(); },
      [](Draft& draft) { draft.options.forced.clear(); },
      [](Draft& draft) { draft.options.device.reset(); },
  };
  for (const std::string& name : options.disabled)
    edits.emplace_back([=](Draft& draft) { draft.options.disabled.erase(name); });
  for (const std::string& name : options.forced)
    edits.emplace_back([=](Draft& draft) { draft.options.forced.erase(name); });
  for (const auto& entry : subject.draft.style) {
    // That one says what runs the case, which a repro needs. The others say how it is spelled.
    if (entry.first == "backend") continue;
    edits.emplace_back([=](Draft& draft) { draft.style.erase(entry.first); });
  }
  if (!options.device) return edits;
  corpus::visit_device_fields(*options.device, [&](std::string_view reset, auto, int) {
    edits.emplace_back([=](Draft& draft) {
      DeviceDescription& device = *draft.options.device;
      corpus::visit_device_fields(device, [&](std::string_view name, auto& field, int usual) {
        if (name == reset) field = usual;
      });
      device.block_threads =
          std::min(device.block_threads,
                   static_cast<int>(std::bit_floor<unsigned>(device.threads_per_multiprocessor)));
    });
  });
  return edits;
}

Edits simplify_inputs(const Subject& subject) {
  Edits edits = {[&subject](Draft& draft) {
    for (const Value input : subject.inputs) make_plain(draft, input);
  }};
  for (const Value input : subject.inputs) {
    const DraftNode& node = subject.draft[input];
    if (node.is_scalar) continue;
    edits.emplace_back([=](Draft& draft) { make_plain(draft, input); });
    simplify_declaration(node, input, edits);
    simplify_placement(node, input, edits);
  }
  return edits;
}

Edits simplify_dtypes(const Subject& subject) {
  std::set<DType> dtypes;
  for (const Node& node : subject.draft.nodes) {
    if (!node.is_scalar && node.dtype != DType::F32) dtypes.insert(node.dtype);
  }
  Edits edits;
  for (const DType dtype : dtypes)
    edits.emplace_back([=](Draft& draft) { retype(draft, dtype, DType::F32); });
  return edits;
}

Edits simplify_data(const Subject& subject) {
  Edits edits;
  for (std::size_t call = 0; call < subject.draft.calls.size(); ++call) {
    const std::vector<corpus::Storage>& storages = subject.draft.calls[call].storages;
    for (std::size_t i = 0; i < storages.size(); ++i) {
      for (const Data& data : simpler_data(storages[i], i)) {
        edits.emplace_back([=](Draft& draft) { draft.calls[call].storages[i].data = data; });
      }
    }
  }
  return edits;
}

}  // namespace fissure::fuzz
