// Layer normalization. A row comes from memory once; the later passes find it in the cache.
#include "kernels/normalization.h"
#include "kernels/row_loop.h"
#include "runtime/allocator.h"
#include "runtime/pool.h"

namespace minitorch::MT_ISA {
namespace {

double row_nanoseconds(int64_t columns) { return 20 + 0.2 * columns; }

// For a row whose squares are beyond float32, or whose mean there is off by part of its spread.
[[gnu::noinline, gnu::cold]] void wide_row(const NormForward& a, int64_t row, int64_t columns) {
  const float* x = a.input + row * columns;
  double mean = 0, squares = 0;
  for (int64_t i = 0; i < columns; ++i) mean += x[i];
  mean /= columns;
  for (int64_t i = 0; i < columns; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const double invstd = 1 / __builtin_sqrt(squares / columns + a.eps);
  for (int64_t i = 0; i < columns; ++i) {
    a.output[row * columns + i] =
        (x[i] - mean) * invstd * (a.weight ? a.weight[i] : 1) + (a.bias ? a.bias[i] : 0);
  }
  a.mean[row] = mean;
  a.invstd[row] = invstd;
}

void forward(int64_t rows, int64_t columns, const NormForward& a) {
  const float per_column = 1.0f / std::max<int64_t>(columns, 1), eps = a.eps;
  parallel_ranges(
      rows, row_nanoseconds(columns), [&](int64_t begin, int64_t end) __attribute__((flatten)) {
        for (int64_t row = begin; row < end; ++row) {
          const float* x = a.input + row * columns;
          const float pivot = columns ? x[0] : 0;  // so that a large mean costs no accuracy
          const float mean =
              pivot + per_column * sum_along(columns, [&](auto at) { return at.load(x) - pivot; });
          const float squares = sum_along(columns, [&](auto at) {
            const Vec deviation = at.load(x) - mean;
            return deviation * deviation;
          });
          const float invstd = 1 / __builtin_sqrtf(squares * per_column + eps);
          if (!(invstd > 0 && invstd < 1e15f && __builtin_fabsf(mean) * invstd < 1024)) {
            wide_row(a, row, columns);
            continue;
          }
          for_each_vector(0, columns, [&](auto at) {
            const Vec normalized = (at.load(x) - mean) * invstd;
            at.store(a.output + row * columns,
                     normalized * at.load_or(a.weight, 1) + at.load_or(a.bias, 0));
          });
          a.mean[row] = mean;
          a.invstd[row] = invstd;
        }
      });
}

// Adds this row's terms to those of `weight_sums` and `bias_sums` that are not null.
MT_INLINE void backward_row(const NormBackward& a, int64_t row, int64_t columns, float* weight_sums,
                            float* bias_sums) {
  const float *x = a.input + row * columns, *grad = a.grad + row * columns;
  const float mean = a.mean[row], invstd = a.invstd[row];
  const auto normalized = [&](auto at) { return (at.load(x) - mean) * invstd; };
  const auto weighted = [&](auto at) { return at.load(grad) * at.load_or(a.weight, 1); };
  float plain = 0, centred = 0;
  if (a.grad_input.data) {
    plain = sum_along(columns, weighted) / columns;
    centred = sum_along(columns, [&](auto at) { return weighted(at) * normalized(at); }) / columns;
  }
  for_each_vector(0, columns, [&](auto at) {
    const Vec g = at.load(grad), x_hat = normalized(at);
    if (a.grad_input.data) {
      at.store(a.grad_input.data + row * columns, (weighted(at) - plain - x_hat * centred) * invstd,
               a.grad_input.add);
    }
    if (weight_sums) at.store(weight_sums, g * x_hat, true);
    if (bias_sums) at.store(bias_sums, g, true);
  });
}

// A parameter's gradient, summed separately by each part of the rows and then in their order.
// A running sum lies pages from another thread's, whose prefetcher would keep taking it away.
class PartialSums {
 public:
  PartialSums(Output output, int threads, int64_t parts, int64_t columns)
      : output_(output),
        parts_(parts),
        columns_(columns),
        stride_(round_up(columns, kBlock)),
        memory_(output.data ? running_offset(threads) * sizeof(float) : 0) {}

  // Null if the gradient is not wanted.
  float* start(int slot) const {
    if (!output_.data) return nullptr;
    float* running = memory_.as<float>() + running_offset(slot);
    std::fill_n(running, columns_, 0.0f);
    return running;
  }

  void keep(int64_t part, const float* running) const {
    if (running) std::memcpy(sums(part), running, columns_ * sizeof(float));
  }

  void finish() const {
    if (!output_.data) return;
    parallel_ranges(
        stride_ / kBlock, 2.0 * parts_, [&](int64_t begin, int64_t end) __attribute__((flatten)) {
          for_each_vector(begin * kBlock, std::min(end * kBlock, columns_), [&](auto at) {
            Vec total{};
            for (int64_t part = 0; part < parts_; ++part) total += at.load(sums(part));
            at.store(output_.data, total, output_.add);
          });
        });
  }

 private:
  float* sums(int64_t part) const { return memory_.as<float>() + part * stride_; }
  int64_t running_offset(int slot) const { return parts_ * stride_ + slot * (stride_ + 2048); }

  Output output_;
  int64_t parts_, columns_, stride_;
  Scratch memory_;
};

void backward(int64_t rows, int64_t columns, const NormBackward& a) {
  if (!a.grad_input.data && !a.grad_weight.data && !a.grad_bias.data) return;
  constexpr int64_t kRowsPerPart = 64;  // short sums are accurate, and their memory is still small
  const int threads = threads_for(2 * rows * row_nanoseconds(columns));
  const int64_t parts = std::min(rows, round_up(ceil_div(rows, kRowsPerPart), threads));
  const PartialSums weight(a.grad_weight, threads, parts, columns);
  const PartialSums bias(a.grad_bias, threads, parts, columns);
  parallel_for(threads, parts, [&](int64_t part, int slot) __attribute__((flatten)) {
    float *weight_sums = weight.start(slot), *bias_sums = bias.start(slot);
    const int64_t end = rows * (part + 1) / parts;
    for (int64_t row = rows * part / parts; row < end; ++row) {
      backward_row(a, row, columns, weight_sums, bias_sums);
    }
    weight.keep(part, weight_sums);
    bias.keep(part, bias_sums);
  });
  weight.finish();
  bias.finish();
}

}  // namespace

const LayerNormKernels layer_norm = {forward, backward};

}  // namespace minitorch::MT_ISA
