#include "kernels/conv/columns.h"

#include <algorithm>

#include "kernels/matmul/matmul.h"
#include "kernels/reals.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

using R = Reals<double>;

struct Range {
  int64_t first, count;
};

Range share_of(int64_t size, int64_t part, int64_t parts) {
  const int64_t first = size * part / parts;
  return {first, size * (part + 1) / parts - first};
}

// Positions count the output's pixels, through the whole batch.
int64_t positions_of(const ColumnConvolution& p) { return p.batch * output_pixels(p.window); }

int threads_of(const ColumnConvolution& p) {
  return threads_for(0.06 * positions_of(p) * p.groups * p.in_channels * taps_of(p.window) *
                     (p.out_channels + 8));
}

// A block stays in the level-2 cache if it can, and is never huge.
int64_t block_size(const ColumnConvolution& p, int64_t in_channels, int64_t positions) {
  const int64_t rows = in_channels * taps_of(p.window) + p.out_channels;
  const int64_t fitting = std::clamp<int64_t>((1 << 14) / rows / 8 * 8, 96, 1024);
  return std::max<int64_t>(std::min({fitting, (1 << 21) / rows, positions}), 1);
}

// Some channels of one group, at a block of positions. Both matrices have a column for each
// position: `taps` has a row for each input channel and tap, and `outputs` one for each filter.
class Block {
 public:
  Block(const ColumnConvolution& p, int64_t group, Range channels, int64_t size)
      : depth(channels.count * taps_of(p.window)),
        stride(size < 16 ? size : round_up(size, 16) + 8),  // which spreads over the cache's sets
        p_(p),
        group_(group),
        channels_(channels),
        memory_((depth + p.out_channels) * stride * sizeof(double) +
                size * (sizeof(Row) + sizeof(Run))) {
    taps = memory_.as<double>(), outputs = taps + depth * stride;
    rows_ = reinterpret_cast<Row*>(outputs + p.out_channels * stride);
    runs_ = reinterpret_cast<Run*>(rows_ + size);
  }

  const int64_t depth, stride;
  double *taps, *outputs;

  // Where the filters' weights for these channels start, and how far they lie apart.
  int64_t filter_stride() const { return p_.in_channels * taps_of(p_.window); }
  int64_t first_weight() const {
    return group_ * p_.out_channels * filter_stride() + channels_.first * taps_of(p_.window);
  }

  void move_to(Range positions) {
    const Window& w = p_.window;
    positions_ = positions, row_count_ = 0;
    const int64_t line = positions.first / w.width.output, plane = line / w.height.output;
    Row row = {0,
               0,
               plane / w.depth.output,
               plane % w.depth.output,
               line % w.height.output,
               positions.first % w.width.output};
    for (; row.column < positions.count; row.column += row.count, row.x = 0) {
      row.count = std::min(w.width.output - row.x, positions.count - row.column);
      rows_[row_count_++] = row;
      if (++row.y < w.height.output) continue;
      row.y = 0;
      if (++row.z == w.depth.output) row.z = 0, ++row.image;
    }
  }

  void read_taps(const double* input) {
    const int64_t step = p_.window.width.stride;
    for_each_tap_row([&](double* row, int64_t channel, int64_t run_count, bool is_covered) {
      if (!is_covered) std::fill_n(row, positions_.count, 0.0);
      for (const Run* run = runs_; run < runs_ + run_count; ++run) {
        const double* from = input + channel + run->pixel;
        double* to = row + run->column;
        if (step == 1) {
          copy(from, run->count, to);
        } else {
          for (int64_t i = 0; i < run->count; ++i) to[i] = from[i * step];
        }
      }
    });
  }

  void add_taps(double* input) {
    const int64_t step = p_.window.width.stride;
    for_each_tap_row([&](const double* row, int64_t channel, int64_t run_count, bool) {
      for (const Run* run = runs_; run < runs_ + run_count; ++run) {
        const double* from = row + run->column;
        double* to = input + channel + run->pixel;
        int64_t i = 0;
        for (; step == 1 && i + R::kCount <= run->count; i += R::kCount) {
          R::store(to + i, R::load(to + i) + R::load(from + i));
        }
        for (; i < run->count; ++i) to[i * step] += from[i];
      }
    });
  }

  void read_outputs(const double* output) {
    for_each_output_run(
        [&](double* row, int64_t at, int64_t count, int64_t) { copy(output + at, count, row); });
  }

  void write_outputs(const double* bias, double* output) {
    for_each_output_run([&](const double* row, int64_t at, int64_t count, int64_t channel) {
      const double offset = bias ? bias[channel] : 0;
      int64_t i = 0;
      for (; i + R::kCount <= count; i += R::kCount)
        R::store(output + at + i, R::load(row + i) + offset);
      for (; i < count; ++i) output[at + i] = row[i] + offset;
    });
  }

 private:
  // Positions side by side in one row of the output, and those at which a tap is inside the input.
  struct Row {
    int64_t column, count, image, z, y, x;
  };
  struct Run {
    int64_t column, count, pixel;
  };

  // Runs are short, so a call of memcpy would cost more.
  MT_INLINE static void copy(const double* from, int64_t count, double* to) {
    if (count < R::kCount) return R::store_first(to, R::load_first(from, count), count);
    for (int64_t i = 0; i + R::kCount < count; i += R::kCount) R::store(to + i, R::load(from + i));
    R::store(to + count - R::kCount, R::load(from + count - R::kCount));
  }

  // Calls visit(row of `taps`, its channel's offset in an image, how many runs_, whether they
  // cover the row).
  template <class Visit>
  void for_each_tap_row(const Visit& visit) {
    const auto& [d, h, w] = p_.window;
    const int64_t pixels = input_pixels(p_.window), tap_count = taps_of(p_.window);
    const int64_t image_size = p_.groups * p_.in_channels * pixels;
    for (int64_t tap = 0; tap < tap_count; ++tap) {
      const int64_t dz = tap / w.kernel / h.kernel * d.dilation - d.padding;
      const int64_t dy = tap / w.kernel % h.kernel * h.dilation - h.padding;
      const int64_t dx = tap % w.kernel * w.dilation - w.padding;
      const int64_t low = ceil_div(std::max<int64_t>(-dx, 0), w.stride);
      const int64_t high = ceil_div(std::max<int64_t>(w.input - dx, 0), w.stride);
      int64_t run_count = 0, covered = 0;
      for (const Row* row = rows_; row < rows_ + row_count_; ++row) {
        const int64_t z = row->z * d.stride + dz, y = row->y * h.stride + dy;
        const int64_t x = std::max(row->x, low), count = std::min(row->x + row->count, high) - x;
        if (count <= 0 || z < 0 || z >= d.input || y < 0 || y >= h.input) continue;
        const int64_t pixel = (z * h.input + y) * w.input + x * w.stride + dx;
        runs_[run_count++] = {row->column + x - row->x, count, row->image * image_size + pixel};
        covered += count;
      }
      for (int64_t i = 0; i < channels_.count; ++i) {
        const int64_t channel = group_ * p_.in_channels + channels_.first + i;
        visit(taps + (i * tap_count + tap) * stride, channel * pixels, run_count,
              covered == positions_.count);
      }
    }
  }

  // Calls visit(part of a row of `outputs`, its offset in the output, its length, its channel).
  template <class Visit>
  void for_each_output_run(const Visit& visit) {
    const int64_t pixels = output_pixels(p_.window);
    for (int64_t column = 0, count; column < positions_.count; column += count) {
      const int64_t image = (positions_.first + column) / pixels;
      const int64_t pixel = (positions_.first + column) % pixels;
      count = std::min(pixels - pixel, positions_.count - column);
      for (int64_t i = 0; i < p_.out_channels; ++i) {
        const int64_t channel = group_ * p_.out_channels + i;
        visit(outputs + i * stride + column,
              (image * p_.groups * p_.out_channels + channel) * pixels + pixel, count, channel);
      }
    }
  }

  const ColumnConvolution p_;
  const int64_t group_;
  const Range channels_;
  const Scratch memory_;
  Row* rows_;
  Run* runs_;
  Range positions_{};
  int64_t row_count_ = 0;
};

// Calls visit(block, its count of positions) along these positions.
template <class Visit>
void for_each_block(const ColumnConvolution& p, int64_t group, Range channels, Range positions,
                    const Visit& visit) {
  const int64_t size = block_size(p, channels.count, positions.count);
  Block block(p, group, channels, size);
  for (int64_t done = 0; done < positions.count; done += size) {
    const int64_t count = std::min(size, positions.count - done);
    block.move_to({positions.first + done, count});
    visit(block, count);
  }
}

void forward(const ColumnConvolution& p, const double* input, const double* weight,
             const double* bias, double* output) {
  const int threads = threads_of(p);
  const int64_t positions = positions_of(p), turns = positions >= 1024 * threads ? 4 : 1;
  const int64_t parts = std::min(positions, ceil_div(threads * turns, p.groups));
  parallel_for(threads, p.groups * parts, [&](int64_t task, int) {
    const Range own = share_of(positions, task % parts, parts);
    for_each_block(p, task / parts, {0, p.in_channels}, own, [&](Block& b, int64_t count) {
      b.read_taps(input);
      matmul.multiply_doubles_alone({p.out_channels,
                                     b.depth,
                                     count,
                                     {weight + b.first_weight(), b.filter_stride()},
                                     {b.taps, b.stride},
                                     {b.outputs, b.stride}});
      b.write_outputs(bias, output);
    });
  });
}

// Windows overlap, so a task has whole images of some channels to itself.
void input_gradient(const ColumnConvolution& p, const double* grad, const double* weight,
                    const double* bias, double* input) {
  if (p.batch == 0) return;
  const int threads = threads_of(p);
  const int64_t pixels = input_pixels(p.window), outputs = output_pixels(p.window);
  const int64_t parts = std::min(p.batch, ceil_div(threads, p.groups));
  const int64_t slices = std::min(p.in_channels, ceil_div(threads, p.groups * parts));
  parallel_for(threads, p.groups * parts * slices, [&](int64_t task, int) {
    const int64_t group = task / slices / parts;
    const Range images = share_of(p.batch, task / slices % parts, parts);
    const Range channels = share_of(p.in_channels, task % slices, slices);
    for (int64_t image = images.first; image < images.first + images.count; ++image) {
      for (int64_t i = 0; i < channels.count; ++i) {
        const int64_t channel = group * p.in_channels + channels.first + i;
        std::fill_n(input + (image * p.groups * p.in_channels + channel) * pixels, pixels,
                    bias ? bias[channel] : 0);
      }
    }
    const Range own = {images.first * outputs, images.count * outputs};
    for_each_block(p, group, channels, own, [&](Block& b, int64_t count) {
      b.read_outputs(grad);
      matmul.multiply_doubles_alone({b.depth,
                                     p.out_channels,
                                     count,
                                     {weight + b.first_weight(), 1, b.filter_stride()},
                                     {b.outputs, b.stride},
                                     {b.taps, b.stride}});
      b.add_taps(input);
    });
  });
}

// The threads share out the channels, or if those are too few, each sums some of the positions.
void weight_gradient(const ColumnConvolution& p, const double* grad, const double* input,
                     double* weight) {
  const int threads = threads_of(p);
  const int64_t depth = p.in_channels * taps_of(p.window), size = p.groups * p.out_channels * depth;
  const int64_t wanted = ceil_div(threads, p.groups);
  const int64_t slices = std::clamp<int64_t>(depth / 256, 1, std::min(wanted, p.in_channels));
  const int64_t parts = wanted / slices;
  const Scratch others((parts - 1) * size * sizeof(double));
  std::fill_n(weight, size, 0.0);
  std::fill_n(others.as<double>(), (parts - 1) * size, 0.0);
  parallel_for(threads, p.groups * parts * slices, [&](int64_t task, int) {
    const int64_t part = task / slices % parts;
    double* const sums = part ? others.as<double>() + (part - 1) * size : weight;
    const Range channels = share_of(p.in_channels, task % slices, slices);
    const Range own = share_of(positions_of(p), part, parts);
    for_each_block(p, task / slices / parts, channels, own, [&](Block& b, int64_t count) {
      b.read_outputs(grad);
      b.read_taps(input);
      matmul.multiply_doubles_alone({p.out_channels,
                                     count,
                                     b.depth,
                                     {b.outputs, b.stride},
                                     {b.taps, 1, b.stride},
                                     {sums + b.first_weight(), b.filter_stride(), true}});
    });
  });
  for (int64_t part = 1; part < parts; ++part) {
    const double* const sums = others.as<double>() + (part - 1) * size;
    for (int64_t i = 0; i < size; ++i) weight[i] += sums[i];
  }
}

}  // namespace

const ColumnKernels by_columns = {forward, input_gradient, weight_gradient};

}  // namespace minitorch::MT_ISA
