#include "fuzz/generator/calls.h"

#include "case_format/data.h"
#include "fuzz/generator/data.h"
#include "fuzz/generator/layouts.h"
#include "fuzz/generator/placement.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

enum class Sharing : std::uint8_t { Adjacent, Interleaved, SameStart, Shifted };

// All that decides a call, but for its data. Inputs are numbered as in Planner::inputs_.
struct Setup {
  int variant = 0;
  Flavour flavour = Flavour::Whole;
  std::vector<Placement> placements;
  std::vector<Scalar> scalars;
  std::vector<int> sharers;  // The inputs that lie in one storage.
  Sharing sharing = Sharing::Adjacent;
  std::int64_t shift = 0;
};

class Planner {
 public:
  explicit Planner(Builder& builder)
      : builder_(builder),
        choices_(builder.choices),
        swarm_(builder.swarm),
        draft_(builder.draft),
        bits_(exact_bits(builder)) {
    const std::vector<bool> live = live_nodes(draft_);
    for (int id = 0; id < std::ssize(live); ++id) {
      if (!live[id] || draft_.nodes[id].op != Op::Input) continue;
      const DraftNode& node = draft_.nodes[id];
      const Facts& facts = builder.facts({id});
      const auto input = static_cast<int>(inputs_.size());
      inputs_.push_back({id});
      if (node.is_scalar && facts.role != Role::Extent) scalars_.push_back(input);
      if (!node.is_scalar && !node.on_host) tensors_.push_back(input);
      varies_ |= facts.role == Role::Extent && !facts.bound.is_fixed();
      for (const Extent& size : facts.shape) varies_ |= !size.is_fixed();
    }
  }

  void run() {
    std::vector<Setup> setups = {first_setup()};
    while (std::ssize(setups) < swarm_.calls) setups.push_back(next_setup(setups));
    for (const Setup& setup : setups) add_call(setup);
    for (const int input : tensors_) {
      DraftNode& node = draft_[inputs_[input]];
      std::vector<TensorArgument> tensors;
      tensors.reserve(node.arguments.size());
      for (const corpus::Argument& argument : node.arguments)
        tensors.push_back(std::get<TensorArgument>(argument));
      node.layout = draw_layout(choices_, tensors, setups[0].placements[input].order,
                                swarm_.has(Trait::SplitLayouts));
    }
  }

 private:
  Setup first_setup() {
    Setup setup{.flavour = draw_flavour(choices_, swarm_),
                .placements = std::vector<Placement>(inputs_.size()),
                .scalars = std::vector<Scalar>(inputs_.size())};
    // Tensors that lie alike are what lets a kernel treat them as flat.
    const bool alike = choices_.percent(30);
    for (const int input : tensors_) {
      if (!alike || !copy_placement(setup, tensors_[0], input)) redraw_placement(setup, input);
    }
    for (const int input : scalars_) redraw_scalar(setup, input);
    if (swarm_.has(Trait::SharedStorage) && choices_.percent(50)) redraw_sharing(setup);
    return setup;
  }

  Setup next_setup(const std::vector<Setup>& earlier) {
    Setup setup = earlier.back();
    const int strided = !tensors_.empty() && swarm_.has(Trait::StridedInputs) ? 1 : 0;
    const int expanded = !tensors_.empty() && swarm_.has(Trait::ExpandedInputs) ? 1 : 0;
    const int shared = tensors_.size() > 1 && swarm_.has(Trait::SharedStorage) ? 1 : 0;
    switch (
        choices_.weighted({4, varies_ ? 14 : 0, 4 * std::max(strided, expanded), 4 * strided,
                           scalars_.empty() ? 0 : 4, 10 * shared, earlier.size() > 1 ? 4 : 0})) {
      case 0:
        setup.flavour = draw_flavour(choices_, swarm_);
        break;
      case 1:
        setup.variant =
            static_cast<int>(setup.variant + choices_.between(1, kVariants - 1)) % kVariants;
        break;
      case 2:
        redraw_strides(setup, choices_.one_of(tensors_));
        break;
      case 3: {
        std::int64_t& offset = setup.placements[choices_.one_of(tensors_)].offset;
        offset = offset != 0 && choices_.percent(40) ? 0 : draw_offset(choices_);
        break;
      }
      case 4:
        redraw_scalar(setup, choices_.one_of(scalars_));
        break;
      case 5:
        redraw_sharing(setup);
        break;
      default:
        return earlier[choices_.below(std::ssize(earlier) - 1)];
    }
    return setup;
  }

  [[nodiscard]] bool is_written(int input) const { return draft_.is_updated(inputs_[input]); }
  [[nodiscard]] const Facts& facts(int input) const { return builder_.facts(inputs_[input]); }
  [[nodiscard]] DType dtype(int input) const { return builder_.dtype(inputs_[input]); }

  void redraw_placement(Setup& setup, int input) {
    setup.placements[input] =
        draw_placement(choices_, swarm_, builder_.rank(inputs_[input]), is_written(input));
  }

  void redraw_strides(Setup& setup, int input) {
    const std::int64_t offset = setup.placements[input].offset;
    redraw_placement(setup, input);
    setup.placements[input].offset = offset;
  }

  bool copy_placement(Setup& setup, int from, int to) const {
    if (from == to || facts(from).shape.size() != facts(to).shape.size()) return false;
    if (is_written(to) && !is_written(from) && swarm_.has(Trait::ExpandedInputs)) return false;
    setup.placements[to] = setup.placements[from];
    return true;
  }

  void redraw_scalar(Setup& setup, int input) {
    setup.scalars[input] = draw_number(choices_, swarm_, dtype(input));
  }

  void redraw_sharing(Setup& setup) {
    const bool was_shared = !std::exchange(setup.sharers, {}).empty();
    if (tensors_.empty() || (was_shared && choices_.percent(40))) return;
    // Sharing matters most where one of the inputs is written.
    std::vector<int> weights;
    weights.reserve(tensors_.size());
    for (const int input : tensors_) weights.push_back(is_written(input) ? 6 : 1);
    const int first = tensors_[choices_.weighted(weights)];
    std::vector<int> others = tensors_;
    std::erase_if(others, [&](int input) {
      return input == first || dtype(input) != dtype(first) || facts(input).role == Role::Index;
    });
    if (others.empty() || facts(first).role == Role::Index) return;
    setup.sharers = {first};
    do {
      const auto chosen = others.begin() + choices_.below(std::ssize(others));
      setup.sharers.push_back(*chosen);
      others.erase(chosen);
    } while (!others.empty() && setup.sharers.size() < 3 && choices_.percent(20));
    const auto written =
        std::ranges::count_if(setup.sharers, [&](int input) { return is_written(input); });
    const int overlaps = written > 1 ? 0 : 3;
    const int strided = swarm_.allows(Trait::StridedInputs) ? 1 : 0;
    if (overlaps + strided == 0) return setup.sharers.clear();
    setup.sharing =
        static_cast<Sharing>(choices_.weighted({strided, strided, overlaps, overlaps * strided}));
    setup.shift = draw_offset(choices_);
    if (choices_.percent(40)) copy_placement(setup, first, setup.sharers[1]);
  }

  static void share(const Setup& setup, std::vector<TensorArgument>& tensors) {
    const TensorArgument first = tensors[setup.sharers[0]];
    const auto count = std::ssize(setup.sharers);
    for (std::int64_t i = 0, end = 0; i < count; ++i) {
      TensorArgument& tensor = tensors[setup.sharers[i]];
      tensor.storage = first.storage;
      tensor.offset = first.offset;
      if (setup.sharing == Sharing::Adjacent) tensor.offset = std::max(end, first.offset);
      if (setup.sharing == Sharing::Shifted)
        tensor.offset += (i + setup.shift) % count * setup.shift;
      if (setup.sharing == Sharing::Interleaved) {
        tensor.offset += i;
        for (std::int64_t& stride : tensor.strides) stride *= count;
      }
      end = corpus::storage_needed(tensor);
    }
  }

  void add_call(const Setup& setup) {
    std::vector<TensorArgument> tensors;
    tensors.reserve(inputs_.size());
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      tensors.push_back(
          place(setup.placements[input], sizes_in(facts(input).shape, setup.variant)));
      tensors.back().storage = input;
    }
    if (!setup.sharers.empty()) share(setup, tensors);

    std::vector<corpus::Storage> storages(inputs_.size());
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      DraftNode& node = draft_[inputs_[input]];
      const Role role = facts(input).role;
      const std::int64_t bound = facts(input).bound.in[setup.variant];
      if (node.is_scalar) {
        node.arguments.emplace_back(role == Role::Extent ? Scalar(bound) : setup.scalars[input]);
        continue;
      }
      corpus::Storage& storage = storages[tensors[input].storage];
      storage.elements = std::max(storage.elements, corpus::storage_needed(tensors[input]));
      if (tensors[input].storage == input) {
        storage.dtype = node.dtype;
        storage.data = draw_data(choices_, setup.flavour, bits_, node.dtype, role, bound);
        storage.data.seed += storage.data.kind == corpus::Data::Kind::Values ? 0 : 256 * input;
      }
      node.arguments.emplace_back(tensors[input]);
    }
    draft_.calls.push_back({std::move(storages)});
  }

  Builder& builder_;
  Choices& choices_;
  const Swarm& swarm_;
  Draft& draft_;
  int bits_;
  std::vector<Value> inputs_;
  std::vector<int> tensors_;  // The inputs that are on the device.
  std::vector<int> scalars_;  // Those that may have any value.
  bool varies_ = false;       // The variants differ.
};

}  // namespace

void add_calls(Builder& builder) { Planner(builder).run(); }

}  // namespace fissure::fuzz
