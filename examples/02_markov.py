"""Chapter 2. The student's days as a Markov chain, a reward process and a decision process."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

Path("figures").mkdir(exist_ok=True)

chain = bm.MarkovChain.from_env("bellmark/StudentChain-v0")
print("One day:", *chain.sample("C1", seed=3))
print("The chance of passing:", chain.absorption_chances("Pass")[chain.states.index("C1")])

days = bm.MarkovRewardProcess.from_env("bellmark/StudentMRP-v0")
print("The return of a diligent day at gamma 0.5:", days.episode_return(["C1", "C2", "C3", "Pass"], 0.5))

# A value is a mean of returns. The Bellman equation finds it without sampling any.
rng = np.random.default_rng(0)
returns = [days.episode_return(days.sample("C1", seed=rng), 0.9) for _ in range(1_000)]
exact = days.values(0.9)[days.states.index("C1")]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
left.plot(np.cumsum(returns) / np.arange(1, len(returns) + 1), label="Mean of sampled returns")
left.axhline(exact, color="black", linestyle="--", label=f"Bellman equation: {exact:.3f}")
left.set(title="The value of C1 at gamma 0.9", xlabel="Days sampled")
left.legend()

gammas = np.linspace(0, 1, 41)
right.plot(gammas, [days.values(gamma) for gamma in gammas], label=days.states)
right.set(title="Each state's value", xlabel="Gamma")
right.legend(ncols=2)
figure.savefig("figures/02-values.png")

choices = bm.MDP.from_env("bellmark/StudentMDP-v0")
by_chance, best = bm.solve(choices, gamma=1, policy="uniform"), bm.solve(choices, gamma=1)
for state in ("FB", "C1", "C2", "C3"):
    print(f"{state}: {by_chance.value(state):5.2f} by chance, and {best.value(state):5.2f} by {best.action(state)}")
print("In C3:", best.q("C3"))
bm.draw(best, "figures/02-student.png")
