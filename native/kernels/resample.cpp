#include "kernels/resample.h"

#include "kernels/pixel.h"
#include "runtime/allocator.h"

namespace minitorch::MT_ISA {
namespace {

struct Link {
  int64_t source;
  float weight;
};

struct LinkRange {
  const Link *first, *last;
  const Link* begin() const { return first; }
  const Link* end() const { return last; }
};

// An axis as a sparse matrix, row by row. The adjoint gathers through the transposed matrix, so
// it needs no clearing and no two threads share a pixel.
class Links {
 public:
  Links(const ResampleAxis& a, bool transposed)
      : sources(transposed ? a.output : a.input),
        targets(transposed ? a.input : a.output),
        starts_((targets + 2) * sizeof(int64_t)),
        links_(a.output * a.taps * sizeof(Link)) {
    const auto for_each_link = [&](const auto& visit) {
      for (int64_t output = 0, i = 0; output < a.output; ++output) {
        for (int64_t tap = 0; tap < a.taps; ++tap, ++i) {
          const float weight = a.weights ? a.weights[i] : 1;
          if (!transposed) {
            visit(output, Link{a.indices[i], weight});
          } else if (a.indices[i] != kFillIndex) {
            visit(a.indices[i], Link{output, weight});
          }
        }
      }
    };
    // A counting sort. Placing its links moves each row's cursor to the start of the next row.
    int64_t* starts = starts_.as<int64_t>();
    std::fill_n(starts, targets + 2, 0);
    for_each_link([&](int64_t target, Link) { ++starts[target + 2]; });
    for (int64_t i = 2; i < targets + 2; ++i) starts[i] += starts[i - 1];
    for_each_link(
        [&](int64_t target, Link link) { links_.as<Link>()[starts[target + 1]++] = link; });
  }

  MT_INLINE LinkRange of(int64_t target) const {
    const int64_t* start = starts_.as<int64_t>() + target;
    return {links_.as<Link>() + start[0], links_.as<Link>() + start[1]};
  }

  const int64_t sources, targets;

 private:
  Scratch starts_, links_;
};

// Adds one source row, or a row of `filler` if it is null, to one target row. Kept out of line, so
// that its few variables have the registers to themselves.
[[gnu::noinline, gnu::flatten]] void add_row(const Links& width, const RowPart& row,
                                             const auto* source, float weight, const Pixel& filler,
                                             float zero, Output target) {
  const Pixel nothing = filled_pixel(zero);
  for (int64_t column = row.begin, end = row.end; column < end; ++column) {
    Pixel sum = nothing;
    for (const Link link : width.of(column)) {
      if (!source || link.source == kFillIndex) [[unlikely]] {
        sum = sum + filler * link.weight;
      } else {
        sum = sum + load_pixel(source + link.source * kBlock) * link.weight;
      }
    }
    store(target.data, sum * weight, target.add);
    target.data += kBlock;
  }
}

template <class T>
void gather(const Resample& p, bool adjoint, int64_t channels, float fill, const T* source,
            OutputOf<T> output) {
  const Links depth(p.depth, adjoint), height(p.height, adjoint), width(p.width, adjoint);
  const Planes targets = {p.batch * p.blocks, depth.targets, height.targets, width.targets};
  const double taps = p.depth.taps * p.height.taps * p.width.taps;
  const float zero = adjoint ? 0.0f : -0.0f;  // -0 + x is x, even for x = -0
  const auto add_rows = [&](const RowPart& row, Output& target) {
    const Pixel filler = filled_pixel(fill, channels - row.plane % p.blocks * kBlock);
    for (const Link d : depth.of(row.depth)) {
      for (const Link h : height.of(row.height)) {
        const bool filled = d.source == kFillIndex || h.source == kFillIndex;
        const int64_t index = (row.plane * depth.sources + d.source) * height.sources + h.source;
        const T* from = filled ? nullptr : source + index * width.sources * kBlock;
        add_row(width, row, from, d.weight * h.weight, filler, zero, target);
        target.add = true;
      }
    }
  };
  parallel_row_parts(targets, 2 + taps,
                     [&](const RowPart& row) { sum_rows(output, row, add_rows); });
}

template <class T>
void forward(const Resample& p, int64_t channels, float fill, const T* input, T* output) {
  gather(p, false, channels, fill, input, {output});
}

template <class T>
void backward(const Resample& p, const T* grad, OutputOf<T> grad_input) {
  gather(p, true, 0, 0, grad, grad_input);
}

// The first `lanes` lanes of each pixel.
MT_INLINE void copy_lanes(const float* from, float* to, int lanes, int64_t pixels) {
  for (int64_t i = 0; i < pixels * kBlock; i += kBlock) {
    store_first(to + i, load_first(from + i, lanes), lanes);
  }
}

// Fills one block of the target, for some pixels of one image.
void copy_into_block(const ChannelCopy& p, const float* source, float* target, int64_t block,
                     int64_t pixels) {
  const int64_t begin = std::max(block * kBlock, p.target_first);
  const int64_t end = std::min((block + 1) * kBlock, p.target_first + p.count);
  for (int64_t channel = begin; channel < end;) {
    const int64_t from = channel - p.target_first + p.source_first;
    const int lanes = std::min<int64_t>({end - channel, kBlock - from % kBlock, kLanes});
    const float* first = source + from / kBlock * p.pixels * kBlock + from % kBlock;
    if (lanes == kLanes) {  // a constant count needs no masks
      copy_lanes(first, target + channel % kBlock, kLanes, pixels);
    } else {
      copy_lanes(first, target + channel % kBlock, lanes, pixels);
    }
    channel += lanes;
  }
  for (int64_t channel = end; channel < (block + 1) * kBlock; channel += kLanes) {
    const int lanes = std::min<int64_t>(kBlock - channel % kBlock, kLanes);
    for (int64_t i = 0; i < pixels; ++i) {
      store_first(target + i * kBlock + channel % kBlock, Vec{}, lanes);
    }
  }
}

void copy_channels(const ChannelCopy& p, const float* source, float* target) {
  constexpr int64_t kPixelsInCache = 128;  // unaligned channels take several passes over them
  const int64_t first_block = p.target_first / kBlock;
  const int64_t blocks = blocks_of(p.target_first + p.count) - first_block;
  parallel_row_parts({p.batch, 1, blocks, p.pixels}, 3, [&](const RowPart& row) {
    const int64_t block = first_block + row.height;
    const float* from = source + row.plane * p.source_blocks * p.pixels * kBlock;
    float* to = target + (row.plane * p.target_blocks + block) * p.pixels * kBlock;
    for (int64_t pixel = row.begin; pixel < row.end; pixel += kPixelsInCache) {
      copy_into_block(p, from + pixel * kBlock, to + pixel * kBlock, block,
                      std::min(kPixelsInCache, row.end - pixel));
    }
  });
}

}  // namespace

const ResampleKernels resample = {{forward, backward}, {forward, backward}, copy_channels};

}  // namespace minitorch::MT_ISA
