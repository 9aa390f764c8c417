#include "reports/pictures.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/graph/op_table.h"
#include "reports/phrases.h"

namespace fissure::reports {
namespace {

using nlohmann::json;

constexpr int kMostOpsDrawn = 80;
constexpr double kBoxWidth = 132;
constexpr double kBoxHeight = 38;
constexpr double kColumn = kBoxWidth + 16;
constexpr double kRow = kBoxHeight + 22;
constexpr double kBow = 100;  // How far an edge swings out to pass the boxes in its way.

struct Box {
  std::string title;
  std::string detail;
  std::string_view kind;
  std::vector<int> sources;
  int row = 0;
  double x = 0;  // Of its middle, from the picture's.
};

std::string type_of(const Node& node) {
  std::vector<std::string> sizes;
  sizes.reserve(node.shape.size());
  for (const std::int64_t size : node.shape)
    sizes.push_back(size == kSymbolic ? "?" : std::to_string(size));
  if (node.is_scalar) return std::string(name_of(node.dtype));
  const std::string text = fmt::format("{}[{}]", name_of(node.dtype), fmt::join(sizes, ","));
  return text.size() > 19 ? text.substr(0, 18) + "…" : text;
}

// Values have the names that the case's text gives them. Constants are left out.
std::vector<Box> boxes_of(const Fusion& fusion) {
  std::vector<Box> boxes;
  std::map<Value, int> box_of;
  const auto add = [&](Box box, std::span<const Value> operands) {
    for (const Value operand : operands) {
      if (!box_of.contains(operand)) continue;
      box.sources.push_back(box_of[operand]);
      box.row = std::max(box.row, boxes[box_of[operand]].row + 1);
    }
    boxes.push_back(std::move(box));
  };
  int inputs = 0;
  int ops = 0;
  for (Value value{0}; value.id < std::ssize(fusion.nodes()); ++value.id) {
    const Node& node = fusion[value];
    if (node.op == Op::Constant) continue;
    const Family family = info(node.op).family;
    box_of[value] = static_cast<int>(boxes.size());
    if (node.op == Op::Input) {
      add({fmt::format("x{}", inputs++), type_of(node), "input"}, {});
    } else {
      add({fmt::format("{}{} {}", node.is_scalar ? 's' : 't', ops++, info(node.op).name),
           type_of(node), family == Family::View || family == Family::Resize ? "view" : "op"},
          node.operands);
    }
  }
  for (const Update& update : fusion.updates()) {
    add({"update " + boxes[box_of[update.target]].title, "in place", "update"}, {&update.value, 1});
  }
  int outputs = 0;
  for (const Output& output : fusion.outputs()) {
    add({fmt::format("output {}", outputs++), type_of(fusion[output.value]), "output"},
        {&output.value, 1});
  }
  return boxes;
}

// Within a row, boxes are ordered by where their sources lie, which keeps edges from crossing.
void place(std::vector<Box>& boxes) {
  std::map<int, std::vector<Box*>> rows;
  for (Box& box : boxes) rows[box.row].push_back(&box);
  for (auto& [number, row] : rows) {
    for (Box* box : row) {
      for (const int source : box->sources) box->x += boxes[source].x / std::ssize(box->sources);
    }
    std::ranges::sort(row, {}, [](const Box* box) { return std::pair(box->x, box); });
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i]->x = (i - ((row.size() - 1) / 2.0)) * kColumn;
  }
}

std::string edge(const Box& from, const Box& to) {
  const double top = (from.row * kRow) + kBoxHeight + 1;
  const double bottom = (to.row * kRow) + 1;
  const double bow = to.row - from.row > 1 ? std::copysign(kBow, from.x) : 0;
  const double middle = (top + bottom) / 2;
  const double slack = bow != 0 ? (bottom - top) / 2.5 : 0;
  return fmt::format("M{} {}C{} {} {} {} {} {}", from.x + (bow / 4), top, from.x + bow,
                     middle - slack, to.x + bow, middle + slack, to.x + (bow / 4), bottom);
}

// The least of 1, 2, 4, 6, 8, 10, 20, ... that is no less than `value`: its half is round too.
double round_up(double value) {
  const double unit = std::pow(10, std::floor(std::log10(std::max(value, 2.0))));
  return 2 * unit * std::max(1.0, std::ceil(value / (2 * unit)));
}

}  // namespace

json graph_picture(const Fusion& fusion) {
  if (fusion.op_count() > kMostOpsDrawn) return {};
  std::vector<Box> boxes = boxes_of(fusion);
  place(boxes);
  json picture = {
      {"box_left", -kBoxWidth / 2}, {"box_width", kBoxWidth}, {"box_height", kBoxHeight}};
  double reach = 0;
  double height = 0;
  for (const Box& box : boxes) {
    for (const int source : box.sources) picture["edges"].push_back(edge(boxes[source], box));
    const double top = (box.row * kRow) + 1;
    picture["boxes"].push_back({{"x", box.x},
                                {"y", top},
                                {"kind", box.kind},
                                {"title", box.title},
                                {"detail", box.detail}});
    reach = std::max(reach, std::abs(box.x) + kBow);
    height = std::max(height, top + kBoxHeight + 1);
  }
  picture.update({{"left", -reach}, {"width", 2 * reach}, {"height", height}});
  return picture;
}

json wrong_elements_picture(const oracles::Mismatch& mismatch) {
  if (mismatch.map.empty() || mismatch.map[0].empty()) return {};
  const auto rows = static_cast<double>(mismatch.map.size());
  const auto columns = static_cast<double>(mismatch.map[0].size());
  const double cell = std::clamp(std::floor(256 / std::max(rows, columns)), 4.0, 22.0);
  std::string right;
  std::string wrong;
  for (std::size_t row = 0; row < mismatch.map.size(); ++row) {
    for (std::size_t column = 0; column < mismatch.map[row].size(); ++column) {
      (mismatch.map[row][column] == '#' ? wrong : right) +=
          fmt::format("M{0} {1}h{2}v{2}h-{2}z", column * cell, row * cell, cell - 1);
    }
  }
  return {{"width", columns * cell}, {"height", rows * cell}, {"right", right}, {"wrong", wrong}};
}

json chart(std::string_view title, std::span<const Point> points) {
  constexpr double kMargin = 48;  // For the labels on the left.
  constexpr double kWidth = 282;
  constexpr double kHeight = 120;
  if (points.empty() || points.back().seconds <= 0) return {};
  const double seconds = points.back().seconds;
  const double most = round_up(std::ranges::max(points, {}, &Point::value).value);
  json levels;
  for (const double part : {0.0, 0.5, 1.0})
    levels.push_back(
        {{"y", (1 - part) * kHeight}, {"value", with_commas(std::llround(part * most))}});
  std::string line;
  for (const Point& point : points) {
    line += fmt::format(" {:.1f},{:.1f}", point.seconds / seconds * kWidth,
                        (1 - (point.value / most)) * kHeight);
  }
  return {{"title", title},
          {"margin", kMargin},
          {"width", kWidth},
          {"height", kHeight},
          {"outer_width", kMargin + kWidth + 4},
          {"outer_height", kHeight + 32},
          {"levels", levels},
          {"duration", duration(seconds)},
          {"line", line}};
}

}  // namespace fissure::reports
