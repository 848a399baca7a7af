// im2col and col2im, which make convolution a matrix product. Columns are dense, as
// [channel][tap][image][output pixel]. Images have any strides, and always three spatial axes.
#pragma once

#include "numbers.cuh"

namespace minitorch {

// Tap t of output o reads o * stride + t * dilation - padding. `step` is the images' stride.
template <class Index>
struct Axis {
  alignas(8) Index input, output, kernel, stride, padding, dilation, step;

  // The input that a tap of an output reads, or -1 in the padding.
  MT_DEVICE Index read_by(Index position, Index tap) const {
    const Index read = position * stride + tap * dilation - padding;
    return read >= 0 && read < input ? read : -1;
  }

  // The output whose tap reads an input, or -1 if there is none.
  MT_DEVICE Index reader_of(Index position, Index tap) const {
    const Index scaled = position + padding - tap * dilation;
    if (scaled < 0) return -1;
    const Index reader = stride == 1 ? scaled : scaled / stride;
    return reader * stride == scaled && reader < output ? reader : -1;
  }
};

// Takes the last digit off a number.
template <class Index>
MT_DEVICE Index peel(Index& number, Index base) {
  const Index digit = number % base;
  number /= base;
  return digit;
}

// Each field fills 8 bytes, of which a 32-bit Index is the low half.
template <class Pixel, class Column, class Index>
struct Patches {
  Pixel* images;
  Column* columns;
  alignas(8) Index threads, batch, image_step, channel_step;
  Axis<Index> depth, height, width;

  MT_DEVICE Index row_length() const { return batch * depth.output * height.output * width.output; }

  MT_DEVICE Column* first_row(Index channel) const {
    return columns + channel * depth.kernel * height.kernel * width.kernel * row_length();
  }

  // A thread copies all the taps of one output pixel in one channel.
  MT_DEVICE void im2col() const {
    Index rest = thread_number<Index>();
    if (rest >= threads) return;
    const Index length = row_length();
    Index column = peel(rest, length);
    Column* entry = first_row(rest) + column;
    const Index x = peel(column, width.output);
    const Index y = peel(column, height.output);
    const Index z = peel(column, depth.output);
    const Pixel* plane = images + column * image_step + rest * channel_step;

    for (Index tap_z = 0; tap_z < depth.kernel; ++tap_z) {
      const Index from_z = depth.read_by(z, tap_z);
      for (Index tap_y = 0; tap_y < height.kernel; ++tap_y) {
        const Index from_y = height.read_by(y, tap_y);
        for (Index tap_x = 0; tap_x < width.kernel; ++tap_x, entry += length) {
          const Index from_x = width.read_by(x, tap_x);
          *entry = from_z < 0 || from_y < 0 || from_x < 0
                       ? Column{}
                       : plane[from_z * depth.step + from_y * height.step + from_x * width.step];
        }
      }
    }
  }

  // A thread adds to one input pixel all that its taps hold. No two threads share a pixel, so there
  // are no atomics, and the order of each sum is fixed.
  MT_DEVICE void col2im() const {
    Index rest = thread_number<Index>();
    if (rest >= threads) return;
    const Index length = row_length();
    const Index x = peel(rest, width.input);
    const Index y = peel(rest, height.input);
    const Index z = peel(rest, depth.input);
    const Index image = peel(rest, batch);
    const Column* rows = first_row(rest);

    Column sum{};
    for (Index tap_z = 0; tap_z < depth.kernel; ++tap_z) {
      const Index to_z = depth.reader_of(z, tap_z);
      if (to_z < 0) continue;
      for (Index tap_y = 0; tap_y < height.kernel; ++tap_y) {
        const Index to_y = height.reader_of(y, tap_y);
        if (to_y < 0) continue;
        const Index line = ((image * depth.output + to_z) * height.output + to_y) * width.output;
        const Index first_tap = (tap_z * height.kernel + tap_y) * width.kernel;
        for (Index tap_x = 0; tap_x < width.kernel; ++tap_x) {
          const Index to_x = width.reader_of(x, tap_x);
          if (to_x >= 0) sum += rows[(first_tap + tap_x) * length + line + to_x];
        }
      }
    }
    Pixel* plane = images + image * image_step + rest * channel_step;
    plane[z * depth.step + y * height.step + x * width.step] += sum;
  }
};

}  // namespace minitorch
