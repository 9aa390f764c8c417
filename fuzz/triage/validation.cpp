#include "fuzz/triage/validation.h"

#include <numeric>

#include "case_format/data.h"
#include "fuzz/triage/graph_interpreter.h"
#include "fuzz/triage/stages.h"

namespace fissure::fuzz {
namespace {

using namespace stages;
using Access = Validator::Access;
using Element = Validator::Element;

constexpr std::int64_t kMostPoints = 2048;
constexpr int kMostComparisons = 1 << 18;

struct Mistake {
  std::string_view what;
};

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw Mistake{otherwise};
}

class Comparison {
 public:
  Comparison(const Graph& graph, const Segmentation& segmentation, const corpus::Call& call,
             const Segment& segment, const Body& body)
      : graph_(graph), segmentation_(segmentation), call_(call), segment_(segment), body_(body) {}

  void compare_at(std::int64_t position, const Dims& extents) {
    position_ = position;
    point_ = point_at(position, extents);
    earlier_.clear();
    auto fold = body_.folds.begin();
    for (const Member& member : segment_.members) {
      member_ = &member;
      const int id = member.stage->step;
      const Step& step = graph_.steps[id];
      const Dims at = evaluate_at(member.at, point_);
      const bool folds = step.kind == Step::Kind::Reduce || step.kind == Step::Kind::Scan;
      scope_ = folds ? Scope::Full : member.scope;
      if (folds) {
        require(fold != body_.folds.end() && fold->combine == step.combine, kOperations);
        compare((fold++)->values[0], step.operands[0], at);
      }
      if (segmentation_.stored[id]) compare_store(step, at, folds);
      if (!folds && !segmentation_.stored[id]) inlined_.emplace(id, &member);
      earlier_.insert(id);
    }
  }

  [[nodiscard]] bool is_exhausted() const { return comparisons_ > kMostComparisons; }

  std::map<Element, std::vector<Access>> loads;
  std::map<Element, Access> stores;

 private:
  // Any value will do for an index that comes from data, as long as both sides take the same.
  [[nodiscard]] std::int64_t index_below(Size bound) const {
    return (position_ + 1) % bound.hint();
  }

  [[nodiscard]] std::int64_t value_of(Index index) const {
    return evaluate(index, [&](const Atom& atom) {
      return atom.variable < kFirstDataVariable ? point_[atom.variable] : index_below(atom.extent);
    });
  }

  [[nodiscard]] Dims looked_up(const Step& step, Dims at) const {
    at.push_back(index_below(step.size));
    return evaluate_at(step.map, at);
  }

  void compare_store(const Step& step, const Dims& at, bool folds) {
    const int home = segmentation_.homes[member_->stage->step];
    const auto store = std::ranges::find_if(body_.terms, [&](const Term& term) {
      return term.kind == Term::Kind::Store && term.buffer == home;
    });
    require(store != body_.terms.end(), kOperations);
    const bool scatters = step.kind == Step::Kind::Scatter;
    const int value = store->operands[0];
    if (folds) {
      require(body_.terms[value].kind == Term::Kind::Result, kOperations);
    } else if (scatters) {
      compare(value, step.operands[2], at);
    } else {
      compare_computed(value, step, at);
    }
    const Dims place =
        scatters ? looked_up(step, at) : evaluate_at(position_of(graph_, *member_), point_);
    scope_ = member_->scope;
    compare_address(static_cast<int>(store - body_.terms.begin()), place);
  }

  // One tensor may be passed in twice.
  [[nodiscard]] int first_input_like(int input) const {
    const auto& wanted = std::get<corpus::TensorArgument>(call_.arguments[input]);
    const auto first = std::ranges::find_if(call_.arguments, [&](const corpus::Argument& argument) {
      const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
      return tensor != nullptr && tensor->storage == wanted.storage &&
             tensor->offset == wanted.offset && tensor->sizes == wanted.sizes &&
             tensor->strides == wanted.strides;
    });
    return static_cast<int>(first - call_.arguments.begin());
  }

  void compare_address(int id, const Dims& at) {
    const Term& term = body_.terms[id];
    const Buffer& buffer = segmentation_.buffers[term.buffer];
    const Dims strides = hints_of(buffer.strides);
    const std::int64_t address =
        std::inner_product(at.begin(), at.end(), strides.begin(), std::int64_t{0});
    const bool is_load = term.kind == Term::Kind::Load;
    require(value_of(term.index) == address, is_load ? kLoadAddress : kStoreAddress);
    if (buffer.input < 0) return;
    const Element element = {
        std::get<corpus::TensorArgument>(call_.arguments[buffer.input]).storage,
        first_part_of(call_, buffer.input) + address};
    Access access{first_input_like(buffer.input), id, scope_,
                  scope_ == Scope::Full
                      ? point_
                      : pick_axes(point_, segment_.reduced, scope_ == Scope::Column)};
    if (is_load) {
      loads[element].push_back(std::move(access));
    } else {
      stores.emplace(element, std::move(access));
    }
  }

  void compare(int id, int step_id, const Dims& at) {
    if (++comparisons_ > kMostComparisons) return;
    const Step& step = graph_.steps[step_id];
    for (std::size_t axis = 0; axis < at.size(); ++axis)
      require(at[axis] >= 0 && at[axis] < step.shape[axis].hint(), kViewOutOfRange);
    if (earlier_.contains(step_id)) {
      // A member that is not stored is found only through its readers.
      const auto inlined = inlined_.find(step_id);
      if (inlined == inlined_.end()) return;
      const Member* reader = std::exchange(member_, inlined->second);
      const Scope scope = std::exchange(scope_, member_->scope);
      compare_computed(id, step, evaluate_at(member_->at, point_));
      std::tie(member_, scope_) = std::pair(reader, scope);
    } else if (std::ranges::count(member_->stage->reads, step_id, &Read::step) > 0) {
      const Term& term = body_.terms[id];
      require(term.kind == Term::Kind::Load, kOperations);
      require(term.buffer == segmentation_.homes[step_id], kLoadAddress);
      compare_address(id, at);
    } else {
      compare_computed(id, step, at);
    }
  }

  void compare_computed(int id, const Step& step, const Dims& at) {
    const Term& term = body_.terms[id];
    const auto require_kind = [&](Term::Kind kind) {
      require(term.kind == kind && term.dtype == step.dtype, kOperations);
    };
    switch (step.kind) {
      case Step::Kind::Copy:
        return compare(id, step.operands[0], at);
      case Step::Kind::View:
        return compare(id, step.operands[0], evaluate_at(step.map, at));
      case Step::Kind::Uniform:
        require_kind(Term::Kind::Uniform);
        return require(term.size.hint() == step.size.hint(), kConstant);
      case Step::Kind::Gather:
        require(term.kind == Term::Kind::Compute && !term.checks.empty(), kOperations);
        compare(body_.terms[term.checks[0]].operands[0], step.operands[1], at);
        return compare(term.operands[0], step.operands[0], looked_up(step, at));
      case Step::Kind::Select: {
        require_kind(Term::Kind::Select);
        const auto side = [](std::int64_t i, Size size) {
          return i >= 0 && i < size.hint() ? 0 : 1;
        };
        const int taken = side(evaluate_at(step.map[0], at), step.size);
        require(side(value_of(term.index), term.size) == taken, kCondition);
        return compare(term.operands[taken], step.operands[taken], at);
      }
      case Step::Kind::Position:
      case Step::Kind::Random:
        require_kind(step.kind == Step::Kind::Random ? Term::Kind::Random : Term::Kind::Position);
        require(value_of(term.index) == evaluate_at(step.map[0], at), kPosition);
        break;
      case Step::Kind::Compute:
        require_kind(Term::Kind::Compute);
        require(term.op == step.op, kOperations);
        break;
      case Step::Kind::Input:
      case Step::Kind::Reduce:
      case Step::Kind::Scan:
      case Step::Kind::Scatter:
      case Step::Kind::Library:
        throw Mistake{kOperations};
    }
    require(term.operands.size() == step.operands.size(), kOperations);
    for (std::size_t i = 0; i < step.operands.size(); ++i)
      compare(term.operands[i], step.operands[i], at);
  }

  const Graph& graph_;
  const Segmentation& segmentation_;
  const corpus::Call& call_;
  const Segment& segment_;
  const Body& body_;
  std::map<int, const Member*> inlined_;  // By their steps.
  int comparisons_ = 0;

  // Where the walk is.
  std::int64_t position_ = 0;
  Dims point_;
  const Member* member_ = nullptr;
  Scope scope_ = Scope::Full;
  std::set<int> earlier_;  // The steps of the members before it.
};

// An element may be read only by the work that overwrites it.
std::string_view race_between(const Access& store, const std::vector<Access>& loads) {
  for (const Access& load : loads) {
    if (load.scope == store.scope && load.point == store.point) continue;
    if (load.input != store.input) return kOtherInput;
    const auto repeats_it = [&](const Access& other) {
      return other.term == load.term && other.point != load.point;
    };
    return load.scope != store.scope || std::ranges::any_of(loads, repeats_it) ? kManyReaders
                                                                               : kOtherReader;
  }
  return {};
}

}  // namespace

std::string_view Validator::check(const Segment& segment, const Body& body) {
  const Dims extents = hints_of(segment.axes);
  if (hints_of(body.axes) != extents) return kExtents;
  Comparison comparison(graph_, segmentation_, call_, segment, body);
  const std::int64_t points = corpus::element_count(extents);
  try {
    for (std::int64_t i = 0; i < std::min(points, kMostPoints) && !comparison.is_exhausted(); ++i)
      comparison.compare_at(i % 2 == 0 ? i / 2 : points - 1 - (i / 2), extents);
  } catch (const Mistake& mistake) {
    return mistake.what;
  }
  for (const auto& [element, loads] : comparison.loads) {
    if (overwritten_.contains(element)) return kLaterKernel;
    const auto store = comparison.stores.find(element);
    if (store == comparison.stores.end()) continue;
    if (const std::string_view race = race_between(store->second, loads); !race.empty())
      return race;
  }
  for (const auto& [element, store] : comparison.stores) overwritten_.insert(element);
  return {};
}

}  // namespace fissure::fuzz
