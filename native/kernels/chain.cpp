// All the steps run on a short strip of pixels before any goes on to the next, so the values
// between them never leave the level-1 cache.
#include "kernels/chain.h"

#include "kernels/pixel.h"

namespace minitorch::MT_ISA {
namespace {

constexpr int64_t kStrip = 32;  // pixels

void normalize(const float* input, const Scaling& scaling, int64_t pixels, Output output) {
  const Pixel mean = load_pixel(scaling.mean), slope = load_pixel(scaling.slope);
  const Pixel offset = load_pixel(scaling.offset);
  for (int64_t at = 0; at < pixels * kBlock; at += kBlock) {
    prefetch_stream(output.data + at);
    store(output.data + at, (stream_pixel(input + at) - mean) * slope + offset, output.add);
  }
}

void pack_mask(const float* values, int64_t pixels, Mask* mask) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    uint32_t bits = 0;
    unroll<kVecsPerBlock>([&](int i) {
      bits |= positive_bits(load(values + pixel * kBlock + i * kLanes)) << i * kLanes;
    });
    mask[pixel] = bits;
  }
}

void apply_mask(const float* input, const Mask* mask, int64_t pixels, Output output) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const int64_t at = pixel * kBlock;
    prefetch_stream(output.data + at);
    store(output.data + at, masked(stream_pixel(input + at), mask[pixel]), output.add);
  }
}

// One thread's way through a chain.
class Walk {
 public:
  explicit Walk(const Chain& chain) : chain_(chain) {
    for (int k = 0; k < chain.count; ++k) {
      values_[k] = buffers_[k];
      const Step& step = chain.steps[k];
      if (step.kind == Step::Kind::number) store(buffers_[k], filled_pixel(step.number));
    }
  }

  // Pixels [begin, end) of the arrays, which all belong to this channel block.
  void run(int64_t block, int64_t begin, int64_t end) {
    store(real_lanes_, filled_pixel(1, chain_.images.channels - block * kBlock));
    for (int64_t first = begin; first < end; first += kStrip) {
      run_strip(block, first, std::min(kStrip, end - first));
    }
  }

 private:
  void run_strip(int64_t block, int64_t first, int64_t pixels) {
    const int64_t offset = first * kBlock;
    Output outputs[kMaxOutputs];
    for (int k = 0; k < chain_.count; ++k) {
      outputs[0] = {buffers_[k]};
      for (int i = 0; k == chain_.count - 1 && i < kMaxOutputs; ++i) {
        outputs[i] = chain_.outputs[i];
        if (outputs[i].data) outputs[i].data += offset;
      }
      switch (const Step& step = chain_.steps[k]; step.kind) {
        case Step::Kind::number:
          break;
        case Step::Kind::array:
          values_[k] = step.array + offset;
          break;
        case Step::Kind::masked:
          apply_mask(step.array + offset, step.mask + first, pixels, outputs[0]);
          break;
        case Step::Kind::normalized:
          normalize(step.array + offset, step.scalings[block], pixels, outputs[0]);
          break;
        case Step::Kind::formula:
          run_formula(step, pixels, outputs);
      }
    }
    if (chain_.mask) pack_mask(outputs[0].data, pixels, chain_.mask + first);
  }

  void run_formula(const Step& step, int64_t pixels, const Output* outputs) {
    Strip strip;
    strip.blocks = pixels;
    int count = 0;
    const auto push = [&](const float* data, bool advances) {
      strip.data[count] = const_cast<float*>(data);
      strip.step[count++] = advances ? kBlock : 0;
    };
    for (int i = 0; i < step.loop->outputs; ++i) {
      strip.add[i] = outputs[i].add;
      push(outputs[i].data, outputs[i].data);
    }
    for (int i = 0; i < step.loop->inputs; ++i) {
      const int k = step.operands[i];
      push(values_[k], chain_.steps[k].kind != Step::Kind::number);
    }
    push(real_lanes_, false);
    step.loop->run(strip);
  }

  const Chain& chain_;
  const float* values_[kMaxSteps];
  alignas(64) float real_lanes_[kBlock];
  alignas(64) float buffers_[kMaxSteps][kStrip * kBlock];
};

void run(const Chain& chain) {
  const Images& p = chain.images;
  const int64_t blocks = blocks_of(p.channels), pixels = p.batch * blocks * p.pixels;
  double cost = 2;
  bool blocks_differ = p.channels % kBlock;
  for (int k = 0; k < chain.count; ++k) {
    const Step& step = chain.steps[k];
    cost += step.kind == Step::Kind::formula ? step.loop->cost : 1;
    blocks_differ |= step.kind == Step::Kind::normalized;
  }
  const int64_t stretch = blocks_differ ? p.pixels : pixels;
  parallel_ranges(pixels, 0.05 * cost * kBlock, [&](int64_t begin, int64_t end) {
    Walk walk(chain);
    for (int64_t index = begin / stretch; index * stretch < end; ++index) {
      walk.run(index % blocks, std::max(begin, index * stretch),
               std::min(end, (index + 1) * stretch));
    }
  });
}

}  // namespace

const ChainKernels chain = {run};

}  // namespace minitorch::MT_ISA
