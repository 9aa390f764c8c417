#include "case_format/data.h"
#include "compiler/shapes/arguments.h"
#include "fuzz/generator/calls.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

void make_room(corpus::Call& call, const TensorArgument& tensor) {
  std::int64_t& elements = call.storages[tensor.storage].elements;
  elements = std::max(elements, corpus::storage_needed(tensor));
}

// Changes one thing about one argument, which may or may not make the call invalid.
void disturb(Choices& choices, const Fusion& fusion, corpus::Call& call) {
  std::vector<int> targets;
  for (const Update& update : fusion.updates())
    targets.push_back(input_number(fusion, update.target));
  const std::int64_t input = !targets.empty() && choices.percent(60)
                                 ? choices.one_of(targets)
                                 : choices.below(std::ssize(call.arguments));
  if (auto* scalar = std::get_if<Scalar>(&call.arguments[input])) {
    if (auto* whole = std::get_if<std::int64_t>(scalar))
      *whole = choices.one_of({*whole ^ 1, std::int64_t{-2}});
    return;
  }
  auto& tensor = std::get<TensorArgument>(call.arguments[input]);
  const auto rank = static_cast<int>(tensor.sizes.size());
  const int axes = rank > 0 ? 1 : 0;
  const std::int64_t axis = choices.below(std::max(rank, 1));
  switch (choices.weighted(
      {6 * axes, 2 * axes, 5 * axes, 3 * axes, targets.size() > 1 ? 8 : 0, 1, 1})) {
    case 0:  // Another size, in a layout that is as dense as can be.
      tensor.sizes[axis] += tensor.sizes[axis] > 1 && choices.percent(50) ? -1 : 1;
      if (choices.percent(50)) tensor.strides = corpus::row_major_strides(tensor.sizes);
      break;
    case 1:
      tensor.sizes[axis] = 1;
      break;
    case 2:
      tensor.strides[axis] += 1;
      break;
    case 3:
      tensor.strides[axis] = choices.percent(50) ? tensor.strides[choices.below(rank)] : 0;
      break;
    case 4: {
      const auto& other = std::get<TensorArgument>(call.arguments[choices.one_of(targets)]);
      tensor.storage = other.storage;
      tensor.offset = choices.percent(50)
                          ? std::max<std::int64_t>(corpus::storage_needed(other) - 1, 0)
                          : other.offset;
      break;
    }
    case 5:
      tensor.sizes.resize(rank == kMaxRank ? rank - 1 : rank + 1, 1);
      tensor.strides.resize(tensor.sizes.size(), 1);
      break;
    default: {
      const DType other =
          call.storages[tensor.storage].dtype == DType::F32 ? DType::I32 : DType::F32;
      tensor.storage = static_cast<int>(call.storages.size());
      call.storages.push_back({other, 0, {corpus::Data::Kind::Integers, 0, 9}});
    }
  }
  make_room(call, tensor);
}

// The inputs still agree with each other, so what objects is a split, a reshape, a crop or the
// like.
void change_a_size_everywhere(Choices& choices, corpus::Call& call) {
  const auto* model =
      std::get_if<TensorArgument>(&call.arguments[choices.below(std::ssize(call.arguments))]);
  if (model == nullptr || model->sizes.empty()) return;
  const std::int64_t from = choices.one_of(model->sizes);
  const auto to = choices.one_of<std::int64_t>({from - 1, from - 1, from + 1, 1, 0});
  for (corpus::Argument& argument : call.arguments) {
    auto* tensor = std::get_if<TensorArgument>(&argument);
    if (tensor == nullptr || to < 0) continue;
    const bool is_row_major = tensor->strides == corpus::row_major_strides(tensor->sizes);
    std::ranges::replace(tensor->sizes, from, to);
    if (is_row_major) tensor->strides = corpus::row_major_strides(tensor->sizes);
    make_room(call, *tensor);
  }
}

}  // namespace

void add_near_valid_call(Choices& choices, corpus::Case& test_case) {
  // By Flaw. The later ones take more luck to hit, and a target more care to see.
  constexpr int kWeights[] = {0, 1, 5, 10, 50, 20, 50};
  if (test_case.fusion.inputs().empty()) return;
  const std::int64_t position = choices.below(std::ssize(test_case.calls));
  std::vector<corpus::Call> calls(8, test_case.calls[position]);
  std::vector<int> weights;
  for (corpus::Call& call : calls) {
    choices.percent(25) ? change_a_size_everywhere(choices, call)
                        : disturb(choices, test_case.fusion, call);
    call.must_refuse = true;
    weights.push_back(kWeights[static_cast<int>(flaw_of(test_case.fusion, call))]);
  }
  if (std::ranges::max(weights) == 0) return;
  const corpus::Call& chosen = calls[choices.weighted(weights)];
  // Mostly after its valid twin, whose plan is then in the cache.
  test_case.calls.insert(test_case.calls.begin() + position + (choices.percent(25) ? 0 : 1),
                         chosen);
}

}  // namespace fissure::fuzz
