import os
import sys

from jupyter_client import KernelManager

import bellmark as bm
from bellmark.playing import shipped_agent

MARKUP = "<script>$x$"


def test_names_stay_text_in_tables_and_pictures():
    mdp = bm.MDP.from_function(lambda state: [("go", "end", 1, 2)] * (state != "end"), start=MARKUP)
    shown = bm.solve(mdp, gamma=1)._repr_html_()
    assert "<td>&lt;script&gt;$x$</td><td>2</td>" in shown and "<script>" not in shown
    assert shown.count("data:image/png") == mdp._repr_html_().count("data:image/png") == 1


def test_agents_scores_and_runs():
    agent = bm.train("q-learning", "bellmark/CliffGrid-v0", steps=100_000, out="run")
    assert "<td>gamma</td><td>1</td>" in agent._repr_html_() and "28 more rows" in agent._repr_html_()
    assert "<td>-13</td>" in bm.evaluate(agent, episodes=2)._repr_html_()
    assert "<td>steps</td><td>100000</td>" in bm.Run("run")._repr_html_()
    assert bm.Run("run").curve("greedy_value")[:, -1].tolist() == [100_000, -13]
    assert "alphazero agent" in bm.load(shipped_agent(bm.game("connect4")))._repr_html_()


def test_training_shows_one_bar_in_a_real_kernel(tmp_path):
    kernel, messages = KernelManager(transport="ipc", ip=str(tmp_path / "k")), []
    kernel.kernel_spec.argv[0] = sys.executable
    kernel.start_kernel(env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    client = kernel.client()
    try:
        client.start_channels()
        client.wait_for_ready(60)
        code = "import bellmark as bm; bm.train('q-learning', 'Taxi-v4', steps=9)\n"
        code += "bm.train('q-learning', 'Taxi-v4', minutes=0.02)"
        client.execute_interactive(code, output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    kinds = [message["msg_type"] for message in messages]
    pages = [message["content"]["data"]["text/html"] for message in messages if "data" in message["content"]]
    assert kinds.count("display_data") == 2 and "error" not in kinds
    assert any("<progress" in page and " steps" in page for page in pages)
    assert pages[-2] == "" and "q-learning agent for Taxi-v4" in pages[-1]
    assert not any("Warning" in message["content"].get("text", "") for message in messages)
