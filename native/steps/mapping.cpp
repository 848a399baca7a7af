#include "steps/mapping.h"

namespace minitorch {
namespace {

using MapAccess = MapPlan::Access;
using Dim = MapPlan::Dim;

int bytes_of(Element element) { return kElements[int(element)].bytes; }
bool is_floating(Element element) { return kElements[int(element)].is_floating; }

// An integer formula that mentions infinity has only a loop for floats.
Element working_type(const Loop& loop, Element operands) {
  if (is_floating(operands)) return operands == Element::float64 ? operands : Element::float32;
  if (operands == Element::boolean && loop.on_bool) return operands;
  if (!loop.on_int64) return Element::float64;
  return operands == Element::int64 ? operands : Element::int32;
}

Loop::Run Loop::* form_for(Element working) {
  return working == Element::float32   ? &Loop::on_float32
         : working == Element::float64 ? &Loop::on_float64
         : working == Element::int64   ? &Loop::on_int64
         : working == Element::int32   ? &Loop::on_int32
                                       : &Loop::on_bool;
}

}  // namespace

const Loop& loop_at(int number) {
  if (number < 0 || number >= elementwise_kernels().count) throw py::value_error("no such loop");
  return elementwise_kernels().loops[number];
}

Element element_named(std::string_view name) {
  const auto found = std::ranges::find(kElements, name, &ElementInfo::name);
  expect(found != std::end(kElements), "the dtype exists");
  return Element(found - kElements);
}

Mapping::Mapping(int number, Element operands, std::span<const int64_t> shape)
    : operands_(operands), loop_(loop_at(number)) {
  plan_.loop = number, plan_.outputs = loop_.outputs;
  plan_.working = working_type(loop_, operands), plan_.on = form_for(plan_.working);
  plan_.rounding = is_floating(operands) ? operands : plan_.working;
  expect(loop_.*plan_.on && shape.size() <= kMaxRank, "the formula takes the dtype and the shape");
  dims_.reserve(std::max<size_t>(shape.size(), kPatchRank));
  for (int64_t size : shape) dims_.push_back({size, 1, {}});
}

void Mapping::push(Element element, std::span<const int64_t> shape,
                   std::span<const int64_t> strides, bool add) {
  const int k = plan_.count++, missing = dims_.size() - shape.size();
  const bool is_output = k < plan_.outputs;
  expect(k <= loop_.outputs + loop_.inputs, "the loop takes as many operands");
  expect(is_output ? missing == 0 : missing >= 0, "the operands broadcast");
  for (size_t i = 0; i < shape.size(); ++i) {
    Dim& dim = dims_[missing + i];
    expect(shape[i] == dim.size || (shape[i] == 1 && !is_output), "the operands broadcast");
    dim.strides[k] = shape[i] == 1 ? 0 : strides[i];
  }
  const bool narrows =
      element == Element::boolean || is_floating(element) == is_floating(plan_.working);
  expect(!is_output || (narrows && (plan_.working != Element::boolean || element == plan_.working)),
         "an output has the kind of dtype that the formula gives");
  expect(!add || is_floating(plan_.working), "only floats are added to");
  plan_.operands[k] = {element, MapAccess::gathered, add, bytes_of(element)};
}

void Mapping::push_skipped() {
  expect(plan_.count < plan_.outputs && plan_.outputs > 1, "some output is wanted");
  plan_.operands[plan_.count++] = {plan_.working, MapAccess::skipped};
}

void Mapping::push_number() { push(plan_.working, {}, {}); }

int64_t Mapping::stored(Number number) const {
  if (operands_ == Element::boolean) number = {double(number.real != 0), number.real != 0};
  int64_t bits = 0;
  const auto store = [&](auto value) { std::memcpy(&bits, &value, sizeof(value)); };
  plan_.working == Element::float32   ? store(float(number.real))
  : plan_.working == Element::float64 ? store(number.real)
  : plan_.working == Element::int64   ? store(number.whole)
  : plan_.working == Element::int32   ? store(int32_t(number.whole))
                                      : store(uint8_t(number.whole));
  return bits;
}

void Mapping::finish(bool is_serial) {
  expect(plan_.count >= loop_.outputs + loop_.inputs, "the loop takes as many operands");
  if (std::ranges::count(dims_, 0, &Dim::size)) return;
  plan_.has_mask = plan_.count > loop_.outputs + loop_.inputs;
  expect(!plan_.has_mask || is_floating(plan_.working), "only floats are masked");
  merge_dims();
  choose_patch();
  plan_.dims = dims_.data(), plan_.rank = dims_.size(), plan_.patches = 1;
  double size = 1, passes = loop_.cost + 1;
  for (const Dim& dim : dims_) plan_.patches *= ceil_div(dim.size, dim.span), size *= dim.size;
  plan_.is_one_strip = dims_[1].size == 1 && !plan_.has_mask;
  for (int k = 0; k < plan_.count; ++k) {
    choose_access(k);
    const MapPlan::Operand& operand = plan_.operands[k];
    const bool is_ready = operand.access <= MapAccess::direct ||
                          (operand.access == MapAccess::constant &&
                           operand.element == plan_.working && plan_.rounding == plan_.working);
    plan_.is_one_strip &= is_ready;
    passes += is_ready ? 1 : 2;
  }
  plan_.nanoseconds = is_serial ? 0 : 0.0125 * bytes_of(plan_.working) * passes * size;
}

Bands Mapping::bands(int k, const Spec& spec) const {
  return Bands::of(dims_, [=](const Dim& dim) { return dim.strides[k]; }, spec.span, spec.itemsize);
}

// An operand that is read a block for each row must be read from the start of one.
int64_t Mapping::least_part() const {
  const bool has_blocks = std::any_of(plan_.operands, plan_.operands + plan_.count, [](auto& x) {
    return x.access == MapAccess::direct && x.step != kBlockBytes;
  });
  return has_blocks ? dims_[0].size : 1;
}

void Mapping::run_part(char* const* data, Part part) const {
  int64_t size = 1;
  for (const Dim& dim : dims_) size *= dim.size;
  const auto [begin, end] = part.of(size);
  for_each_box(dims_, begin, end, [&](int64_t first, size_t top, int64_t count) {
    char* origins[kMaxOperands];
    std::copy_n(data, plan_.count, origins);
    for_each_index(dims_, first, [&](const Dim& dim, int64_t index) {
      for (int k = 0; k < plan_.count; ++k) {
        origins[k] += index * dim.strides[k] * plan_.operands[k].bytes;
      }
    });
    Dim dims[kMaxRank];
    MapPlan box = plan_;
    box.dims = dims, box.rank = std::max<int>(top + 1, kPatchRank);
    box.patches = 1, box.nanoseconds = 0;
    for (size_t i = 0; i < size_t(box.rank); ++i) {
      dims[i] = dims_[i];
      if (i >= top) dims[i].size = i == top ? count : 1;
      if (!box.is_one_strip) box.patches *= ceil_div(dims[i].size, dims[i].span);
    }
    mapping_kernels().run(box, origins);
  });
}

// Puts the dimensions in the order of the first output's memory, drops those of size 1, and merges
// neighbours that every operand crosses evenly.
void Mapping::merge_dims() {
  int leader = 0;
  while (plan_.operands[leader].access == MapAccess::skipped) ++leader;
  std::erase_if(dims_, [](const Dim& dim) { return dim.size == 1; });
  std::ranges::sort(dims_, {}, [&](const Dim& dim) { return dim.strides[leader]; });
  size_t rank = 0;
  for (const Dim& dim : dims_) {
    bool merges = rank > 0;
    for (int k = 0; merges && k < plan_.count; ++k) {
      merges = dim.strides[k] == dims_[rank - 1].strides[k] * dims_[rank - 1].size;
    }
    merges ? void(dims_[rank - 1].size *= dim.size) : void(dims_[rank++] = dim);
  }
  dims_.resize(rank);
  dims_.resize(std::max<size_t>(rank, kPatchRank), {1, 1, {}});
}

void Mapping::choose_patch() {
  int widest = bytes_of(plan_.working);
  for (int k = 0; k < plan_.count; ++k) {
    if (std::ranges::any_of(dims_, [&](const Dim& dim) { return dim.strides[k]; })) {
      widest = std::max(widest, plan_.operands[k].bytes);
    }
  }
  const int64_t room = kPatchBytes / widest, width = dims_[0].size;
  const int64_t block = kBlockBytes / bytes_of(plan_.working);

  // A transposed operand wants squares, to use whole cache lines.
  bool is_transposed = false;
  for (int k = 0; k < plan_.count && width > kBlock && !is_transposed; ++k) {
    const auto inner = std::ranges::find(dims_, 1, [&](const Dim& dim) { return dim.strides[k]; });
    is_transposed = dims_[0].strides[k] > 1 && inner != dims_.end();
    if (is_transposed) std::rotate(dims_.begin() + 1, inner, inner + 1);
  }
  const int64_t columns =
      is_transposed ? std::max<int64_t>(64, room / dims_[1].size / 64 * 64) : room;
  dims_[0].span = std::min(width, columns);
  // Long rows of whole blocks go one at a time, with no buffer.
  if (!is_transposed && width % block == 0 && width >= 16 * block) return;
  dims_[1].span = std::min(dims_[1].size, room / dims_[0].span);
  // A plane of single blocks needs no buffer either, even if an operand repeats one block.
  if (width == block && dims_[1].size >= 16) return;
  if (dims_[0].span < width || dims_[1].span < dims_[1].size) return;
  dims_[2].span = std::min(dims_[2].size, room / (width * dims_[1].size));
}

void Mapping::choose_access(int k) {
  MapPlan::Operand& operand = plan_.operands[k];
  if (operand.access == MapAccess::skipped) return;
  const Dim &columns = dims_[0], &rows = dims_[1], &planes = dims_[2];
  const auto lies = [&](const Dim& dim, int64_t stride) {
    return dim.span == 1 || dim.strides[k] == stride;
  };
  const bool has_even_rows = lies(columns, 1) && lies(planes, rows.strides[k] * rows.size);
  const bool is_flat =
      has_even_rows && lies(rows, columns.size) && (rows.span == 1 || columns.span == columns.size);
  const bool is_input = k >= plan_.outputs;
  const bool is_ready =
      operand.element == plan_.working && (plan_.rounding == plan_.working || !is_input);
  operand.step = kBlockBytes;
  if (is_input && lies(columns, 0) && lies(rows, 0) && lies(planes, 0)) {
    operand.access = MapAccess::constant, operand.step = 0;
  } else if (is_flat) {
    operand.access = is_ready ? MapAccess::direct : MapAccess::converted;
  } else if (is_ready && has_even_rows && columns.size * operand.bytes == kBlockBytes &&
             columns.span == columns.size) {
    operand.access = MapAccess::direct, operand.step = rows.strides[k] * operand.bytes;
  }
}

}  // namespace minitorch
