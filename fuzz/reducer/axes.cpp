#include "fuzz/reducer/axes.h"

#include <algorithm>

#include "case_format/data.h"
#include "compiler/graph/op_table.h"

namespace fissure::fuzz {
namespace {

// Links the axes of an operand that are not `dropped` to those of the result that are not `added`.
void link_in_order(std::vector<AxisLink>& links, int operand, int rank, const Dims& dropped = {},
                   const Dims& added = {}) {
  for (int from = 0, to = 0; from < rank; ++from) {
    if (std::ranges::count(dropped, from) > 0) continue;
    while (std::ranges::count(added, to) > 0) ++to;
    links.push_back({operand, from, to++});
  }
}

void link_matmul(std::vector<AxisLink>& links, int a, int b, int result) {
  const int batch = std::max({a, b, 2}) - 2;
  for (int i = 0; i < a - 2; ++i) links.push_back({0, i, batch - (a - 2) + i});
  for (int i = 0; i < b - 2; ++i) links.push_back({1, i, batch - (b - 2) + i});
  if (a > 1) links.push_back({0, a - 2, batch});
  if (b > 1) links.push_back({1, b - 1, result - 1});
}

}  // namespace

std::vector<AxisLink> axis_links(const Node& node, std::span<const Concrete> shapes) {
  std::vector<AxisLink> links;
  if (node.is_scalar || node.op == Op::Reshape) return links;
  const auto rank = [&](int i) {
    return static_cast<int>(shapes[node.operands[i].id].sizes.size());
  };
  const Dims& axes = node.attributes;
  if (node.op == Op::Permute) {
    for (int to = 0; to < node.rank(); ++to) links.push_back({0, static_cast<int>(axes[to]), to});
  } else if (node.op == Op::Squeeze || info(node.op).family == Family::Reduction) {
    link_in_order(links, 0, rank(0), axes);
  } else if (node.op == Op::Broadcast) {
    link_in_order(links, 0, rank(0), {}, axes);
  } else if (node.op == Op::IndexSelect) {
    link_in_order(links, 0, rank(0), axes, axes);
    links.push_back({1, 0, static_cast<int>(axes[0])});
  } else if (node.op == Op::Matmul) {
    link_matmul(links, rank(0), rank(1), node.rank());
  } else if (node.op == Op::Linear) {
    link_in_order(links, 0, rank(0) - 1);
    for (int i = 1; i < std::ssize(node.operands); ++i) links.push_back({i, 0, node.rank() - 1});
  } else if (node.op == Op::GroupedMatmul) {
    links = {{0, rank(0) - 2, node.rank() - 2}, {1, rank(1) - 1, node.rank() - 1}};
    if (node.rank() == 3) links.push_back({2, 0, 0});
  } else if (node.op == Op::Embedding) {
    link_in_order(links, 1, rank(1));
    links.push_back({0, 1, node.rank() - 1});
  } else {
    for (int i = 0; i < std::ssize(node.operands); ++i) link_in_order(links, i, rank(i));
  }
  return links;
}

std::vector<AxisGroup> reshape_groups(const Dims& from, const Dims& to) {
  const bool is_empty = corpus::element_count(from) == 0;
  std::vector<AxisGroup> groups;
  std::int64_t left = 1;
  std::int64_t right = 1;
  for (std::int64_t i = 0, j = 0; i < std::ssize(from) || j < std::ssize(to);) {
    const bool takes_left = j == std::ssize(to) || (i < std::ssize(from) && left <= right);
    const std::int64_t size = takes_left ? from[i++] : to[j++];
    if (size == 1) continue;
    if (groups.empty() || (left == right && !is_empty)) groups.emplace_back();
    (takes_left ? groups.back().from : groups.back().to).push_back(takes_left ? i - 1 : j - 1);
    (takes_left ? left : right) *= size;
  }
  return groups;
}

std::int64_t slice_position(const Concrete& bound, std::int64_t size) {
  const std::int64_t position = std::get<std::int64_t>(bound.value);
  return std::clamp<std::int64_t>(position < 0 ? position + size : position, 0, size);
}

void drop_axis_entry(Node& node, std::size_t i) {
  const std::size_t width = node.op == Op::Slice ? 2 : 1;
  node.attributes.erase(node.attributes.begin() + i * width,
                        node.attributes.begin() + (i + 1) * width);
  if (node.op != Op::Slice && node.op != Op::Pad) return;
  const auto pair = node.operands.begin() + (node.op == Op::Pad ? 2 : 1) + 2 * i;
  node.operands.erase(pair, pair + 2);
}

}  // namespace fissure::fuzz
