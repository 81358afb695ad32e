"""Chapter 3. Evaluating a policy, improving it, and value iteration, on the small grid."""

from pathlib import Path

import matplotlib.pyplot as plt

import bellmark as bm

GRID = "bellmark/Grid4x4-v0"
Path("figures").mkdir(exist_ok=True)

wandering = bm.solve(GRID, gamma=1, policy="uniform", record=True)
bm.draw(wandering, "figures/03-sweeps.png", sweeps=[0, 1, 2, 3, 10])
print("Wandering at random:", wandering.values.reshape(4, 4).round(1), sep="\n")

# A solution's policy is greedy on its values, so evaluating that is one round of policy iteration.
improved = bm.solve(GRID, gamma=1, policy=wandering.after(3))
best = bm.solve(GRID, gamma=1)
print("Greedy on the third sweep:", improved.values.reshape(4, 4), sep="\n")
print("It differs from the optimum by", abs(improved.values - best.values).max())

# On this grid every method ends at once. A gusty one shows how they differ.
figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
for method in ("value-iteration", "in-place", "modified-policy-iteration", "policy-iteration"):
    solver = bm.SolverStepper(method, "bellmark/GustyGrid-v0", gamma=0.95)
    errors = [solver.view.error]
    while not solver.view.finished:
        errors.append(solver.step().error)
    axes.semilogy([max(error, 1e-8) for error in errors], ".-", label=method)
    print(f"{method}: {len(errors) - 1} iterations")
axes.set(title="The gusty grid at gamma 0.95", xlabel="Iterations", ylabel="RMS error")
axes.legend()
figure.savefig("figures/03-methods.png")

early = bm.solve("bellmark/GustyGrid-v0", gamma=0.95, tolerance=0.1, method="value-iteration")
truth = bm.solve("bellmark/GustyGrid-v0", gamma=0.95, tolerance=1e-10)
print(f"Stopped early, the bound is {early.error_bound:.3f} and the error {abs(early.values - truth.values).max():.3f}")
