import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel, UniPCMultistepScheduler
from report import report

torch.manual_seed(0)
model = UNet2DModel(
    sample_size=8,
    block_out_channels=(8, 8),
    down_block_types=("DownBlock2D", "AttnDownBlock2D"),
    up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    norm_num_groups=2,
)
scheduler = DDPMScheduler()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(2):
    noise, times = torch.randn(2, 3, 8, 8), torch.randint(1000, (2,))
    noisy = scheduler.add_noise(torch.rand(2, 3, 8, 8), noise, times)
    loss = torch.nn.functional.mse_loss(model(noisy, times).sample, noise)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    report(f"loss {step}", loss)

DDPMPipeline(model, scheduler).save_pretrained("saved")
images = DDPMPipeline.from_pretrained("saved")(num_inference_steps=3, output_type="np").images
report("pipeline", images.mean((1, 2)))

solver, sample = UniPCMultistepScheduler(), torch.randn(1, 3, 8, 8)
solver.set_timesteps(4)
for time in solver.timesteps:
    sample = solver.step(model(sample, time).sample, time, sample).prev_sample
report("solver", sample.abs().mean())
