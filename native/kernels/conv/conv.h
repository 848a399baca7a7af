// Direct convolution on blocked arrays, in one to three dimensions, for float32, bfloat16 and
// int16.
//
// All three passes are one matrix product whose operands are found through two lists of offsets:
// the pixels, and the terms (pairs of a channel and a tap).
//
//   pass              rows     summed over   broadcast   vectors   result
//   forward           pixels   terms         input       weight    output
//   input gradient    pixels   terms         grad        weight    input's gradient
//   weight gradient   terms    pixels        input       grad      weight's gradient
//
// conv.cpp hands each pass to a driver (drivers.h), which cuts it to fit the caches and the
// threads. regions.h writes the lists, packing.h moves weights in and out of panels, product.h
// multiplies. halves.cpp stands before all that for bfloat16.
#pragma once

#include "kernels/common.h"
#include "kernels/window.h"

namespace minitorch {

// The weight is plain: [out_channels][in_channels / groups][tap].
struct Convolution {
  int64_t batch, in_channels, out_channels, groups;
  Window window;
};

// Where an activation's elements lie. A plain array has blocks of one channel.
struct Layout {
  int64_t block_channels;
  int64_t image_stride, block_stride, axis_strides[3];
};

// `bias` may be null, and so may `plain`, which gives the layout of an input that is not blocked:
// floats, or contiguous bfloat16. Integer sums wrap.
template <class Element, class Sum = float, class Result = Element>
struct ConvPasses {
  void (*forward)(const Convolution&, const Element* input, const Layout* plain,
                  const Element* weight, const Sum* bias, OutputOf<Result> output);
  void (*input_gradient)(const Convolution&, const Element* grad, const Element* weight,
                         const Sum* bias, OutputOf<Result> input_grad);
  void (*weight_gradient)(const Convolution&, const Element* grad, const Element* input,
                          const Layout* plain, OutputOf<Sum> weight_grad, OutputOf<Sum> bias_grad);
};

struct ConvKernels {
  ConvPasses<float> floats;
  ConvPasses<int16_t, int32_t, int32_t> integers;
  ConvPasses<uint16_t> halves;  // the bits of bfloat16
};
MT_KERNEL_TABLE(ConvKernels, conv)

}  // namespace minitorch
