site_name: bellmark
strict: true
use_directory_urls: false # So that site/index.html opens without a server.
theme:
  name: readthedocs
  highlightjs: false # It would come from the network.
hooks: [docs/hooks/generated.py]
exclude_docs: |
  hooks/
  course/runs/
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Using it: [usage.md, studio.md, runs.md, from-sb3.md]
  - Your own: [environments.md, tables.md, own-game.md, bandits.md]
  - The course:
      - course/01-first-run.md
      - course/02-markov.md
      - course/03-dynamic-programming.md
      - course/04-prediction.md
      - course/05-control.md
      - course/06-dqn.md
      - course/07-policy-gradients.md
      - course/08-planning.md
      - course/09-bandits.md
      - course/10-alphazero.md
  - Algorithms: [solving.md, worlds.md, classic.md, dqn.md, atari.md, policies.md, games.md]
  - At scale: [experiments.md, clusters.md, gpu.md, export.md]
  - Reference: [settings.md, formats.md, benchmarks.md, architecture.md]
