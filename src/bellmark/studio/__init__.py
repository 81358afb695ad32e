"""The local web page. It shows what the layers below work out, and holds no RL of its own."""
