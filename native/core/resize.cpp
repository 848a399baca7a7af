#include "core/resize.h"

#include <algorithm>

#include "core/pattern.h"

namespace minitorch {
namespace {

// Calls visit(dim, reach) for the dimensions that have a stride, from the innermost in memory.
// `reach` is the stride that would leave no gap.
void for_each_stride(const Spec& spec, const auto& visit) {
  Small<int, 8> dims;
  for (int dim = spec.rank() - 1; dim >= 0; --dim) {
    if (spec.strides[dim]) dims.push(dim);
  }
  std::ranges::sort(
      dims, {}, [&](int dim) { return std::tuple(spec.strides[dim], spec.shape[dim] > 1, -dim); });
  __int128 reach = 1;
  for (const int dim : dims) {
    visit(dim, reach);
    reach = __int128(spec.strides[dim]) * spec.shape[dim];
  }
}

}  // namespace

uint64_t Sizes::name_of(int64_t size) {
  const size_t name = std::ranges::find(sizes_, size) - sizes_.begin();
  if (name == sizes_.size()) sizes_.push_back(size);
  return name;
}

std::optional<std::vector<uint64_t>> Sizes::outline_of(const Spec& spec) {
  constexpr size_t kMostSizes = 64;  // a list of many tensors is not worth the search
  if (!spec.numel || spec.is_sparse || sizes_.size() > kMostSizes) return {};
  std::vector<uint64_t> words;
  words.reserve(2 * spec.rank() + 3);
  for (const int64_t size : spec.shape) words.push_back(name_of(size));
  if (spec.rank() > 2) words.push_back(name_of(spec.numel / spec.shape.back()));  // as a matrix
  bool is_tangled = false;
  for_each_stride(spec, [&](int dim, __int128 reach) {
    const int64_t stride = spec.strides[dim];
    is_tangled |= stride < reach;
    words.push_back((stride == reach ? 0 : name_of(stride)) * kMaxRank + dim);
  });
  words.push_back(-1 - spec.rank());
  return is_tangled ? std::nullopt : std::optional(std::move(words));
}

int64_t Resize::size_for(int64_t old) const {
  const size_t name = std::ranges::find(from_, old) - from_.begin();
  if (name >= std::min(from_.size(), to_.size())) throw Impossible();
  return to_[name];
}

Ref<Spec> Resize::operator()(const Ref<Spec>& old) {
  for (const auto& [from, to] : known_) {
    if (from == old.get()) return to;
  }
  Small<int64_t, 8> shape, strides;
  for (const int64_t size : old->shape) shape.push(size_for(size)), strides.push(0);
  __int128 new_reach = 1;
  for_each_stride(*old, [&](int dim, __int128 reach) {
    if (new_reach > INT64_MAX) throw Impossible();
    strides[dim] = old->strides[dim] == reach ? new_reach : size_for(old->strides[dim]);
    new_reach = __int128(strides[dim]) * shape[dim];
  });
  const Ref<Spec> spec = Spec::intern(shape, strides, old->dtype, old->device, old->layout);
  return known_.push({old.get(), spec}).second;
}

py::object Resize::operator()(const py::object& value) {
  std::vector<py::object> specs;
  const Pattern pattern(value.ptr(), [&](PyObject* leaf) -> std::optional<size_t> {
    if (!Spec::is(leaf)) return {};
    specs.push_back((*this)(Ref(Spec::of(leaf))).object());
    return specs.size() - 1;
  });
  return pattern.fill(specs.data());
}

}  // namespace minitorch
