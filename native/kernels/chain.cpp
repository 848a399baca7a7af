// All the links run on a short strip of pixels before any goes on to the next, so the values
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
      const Link& link = chain.links[k];
      if (link.kind == Link::Kind::number) store(buffers_[k], filled_pixel(link.number));
    }
  }

  // Pixels [begin, end) of the arrays, which all belong to this channel block.
  void run(int64_t block, int64_t begin, int64_t end) {
    is_padded_ = chain_.images.channels < (block + 1) * kBlock;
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
      switch (const Link& link = chain_.links[k]; link.kind) {
        case Link::Kind::number:
          break;
        case Link::Kind::array:
          values_[k] = link.array + offset;
          break;
        case Link::Kind::masked:
          apply_mask(link.array + offset, link.mask + first, pixels, outputs[0]);
          break;
        case Link::Kind::normalized:
          normalize(link.array + offset, link.scalings[block], pixels, outputs[0]);
          break;
        case Link::Kind::formula:
          run_formula(link, pixels, outputs);
      }
    }
    if (is_padded_ && chain_.links[chain_.count - 1].kind == Link::Kind::formula) {
      for (const Output& output : outputs) clear_padding(output.data, output.data ? pixels : 0);
    }
    if (chain_.mask) pack_mask(outputs[0].data, pixels, chain_.mask + first);
  }

  void run_formula(const Link& link, int64_t pixels, const Output* outputs) {
    Strip strip;
    strip.blocks = pixels;
    int count = 0;
    const auto push = [&](const float* data, bool advances) {
      strip.data[count] = reinterpret_cast<char*>(const_cast<float*>(data));
      strip.step[count++] = advances ? kBlockBytes : 0;
    };
    for (int i = 0; i < link.loop->outputs; ++i) {
      strip.add[i] = outputs[i].add;
      push(outputs[i].data, outputs[i].data);
    }
    for (int i = 0; i < link.loop->inputs; ++i) {
      const int k = link.operands[i];
      push(values_[k], chain_.links[k].kind != Link::Kind::number);
    }
    link.loop->on_float32(strip);
  }

  void clear_padding(float* data, int64_t pixels) const {
    for (int64_t at = 0; at < pixels * kBlock; at += kLanes) {
      store(data + at, load(real_lanes_ + at % kBlock) != 0.0f ? load(data + at) : Vec{});
    }
  }

  const Chain& chain_;
  bool is_padded_;
  const float* values_[kMaxLinks];
  alignas(64) float real_lanes_[kBlock];
  alignas(64) float buffers_[kMaxLinks][kStrip * kBlock];
};

void run(const Chain& chain) {
  const Images& p = chain.images;
  const int64_t blocks = blocks_of(p.channels), pixels = p.batch * blocks * p.pixels;
  double cost = 2;
  bool blocks_differ = p.channels % kBlock;
  for (int k = 0; k < chain.count; ++k) {
    const Link& link = chain.links[k];
    cost += link.kind == Link::Kind::formula ? link.loop->cost : 1;
    blocks_differ |= link.kind == Link::Kind::normalized;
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
