"""PPO in self-play on Leduc poker, with its exact exploitability curve and its best checkpoint."""

import os

from matplotlib.figure import Figure

import agents
import evaluation

timesteps = 20_000 if os.environ.get("EXAMPLES_QUICK") else 500_000

watch = evaluation.ExploitabilityCallback(
    "leduc", every=timesteps // 25, best_path="best.safetensors", verbose=1
)
agents.train_baseline("leduc", "maskable_ppo", timesteps, opponent="self", callback=watch)

figure = Figure(layout="constrained")
axes = figure.add_subplot(
    xlabel="timesteps", ylabel="exploitability", title="MaskablePPO in self-play on Leduc"
)
axes.plot([point.iterations for point in watch.curve], [point.exploitability for point in watch.curve])
axes.set_ylim(bottom=0)
figure.savefig("ppo_self_play.png")
print(f"best.safetensors has {watch.best_exploitability:.3f}, and ppo_self_play.png has the curve.")
