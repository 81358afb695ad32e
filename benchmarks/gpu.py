"""The CUDA path, beside figures that others have published. Together these take about six minutes."""

import torch

from benchmarks.control import PLAIN
from benchmarks.harness import rate_after, row, trained

SEEDS = range(3)
OFF_POLICY = f"""{PLAIN} --envs 1 --hidden 256,256 --batch-size 256 --update-every 1 --n-step 1 --warmup-steps 1000
    --target-rate 0.005 --noise gaussian"""
ATARI_PPO = """--no-layer-norm --no-normalise --no-frame-differences --evaluate-every 0 --frame-size 84 --hidden 512
    --convolutions 32:8/4,64:4/2,64:3/1 --envs 8 --rollout-steps 128 --batch-size 256 --epochs 4 --clip 0.1
    --learning-rate 2.5e-4"""
# LeanRL's settings in our words, and the steps a second that it publishes for an H100.
LEANRL = [
    ("sac", "HalfCheetah-v5", f"{OFF_POLICY} --policy-delay 1 --learning-rate 1e-3 --actor-rate-share 0.3", 725),
    ("td3", "HalfCheetah-v5", f"{OFF_POLICY} --policy-delay 2 --learning-rate 3e-4 --noise-scale 0.1", 936),
    ("ppo", "BreakoutNoFrameskip-v4", ATARI_PPO, 6_809),
]


def has_cuda():
    print(f"  {torch.cuda.get_device_name() if torch.cuda.is_available() else 'Skipped: there is no CUDA device.'}")
    return torch.cuda.is_available()


def cuda_pong():
    """Seconds until Pong +18 on CUDA, stopped at 70. Target on an H100: 55."""
    times = []
    for seed in SEEDS if has_cuda() else ():
        words = "--until", 18, "--steps", 800_000, "--minutes", 70 / 60, "--evaluate-every", 100_000
        with trained("PongNoFrameskip-v4", *words, "--device", "cuda", "--seed", seed) as run:
            times.append(run["wall"] if run["stopped_by"] == "until" else float("inf"))
    if times:
        row("Pong +18", times, " s")


def cuda_rates():
    """Steps a second at LeanRL's settings, over 12 s. Target on an H100: twice its published figures."""
    for algorithm, env, flags, published in LEANRL if has_cuda() else ():
        rates = []
        for seed in SEEDS:
            words = *flags.split(), "--minutes", 0.2, "--device", "cuda", "--seed", seed
            with trained(env, *words, algorithm=algorithm) as run:
                rates.append(rate_after(run, 2_000))
        row(f"{algorithm}, where LeanRL has {published:,}", rates)
