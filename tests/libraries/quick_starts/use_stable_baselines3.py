from pathlib import Path

from report import checksums, report
from stable_baselines3 import DQN, PPO, SAC
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

model = PPO("MlpPolicy", "CartPole-v1", n_steps=128, n_epochs=2, seed=0, tensorboard_log="logs")
model.learn(total_timesteps=256)
model.save("cartpole")
report("PPO", checksums(PPO.load("cartpole").policy))
events = EventAccumulator(str(next(Path("logs").iterdir()))).Reload()
report("logged", [event.value for event in events.Scalars("rollout/ep_rew_mean")])

for algorithm, task in {DQN: "CartPole-v1", SAC: "Pendulum-v1"}.items():
    model = algorithm("MlpPolicy", task, learning_starts=20, batch_size=16, seed=0)
    report(algorithm.__name__, checksums(model.learn(total_timesteps=40).policy))
