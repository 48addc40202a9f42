"""The table of list prices, from LiteLLM's. Run this file to write it again."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path

TABLE = Path(__file__).parents[4] / "agents/src/list_prices.json"
FIELDS = {
    "input": "input_cost_per_token",
    "cacheRead": "cache_read_input_token_cost",
    "cacheWrite": "cache_creation_input_token_cost",
    "output": "output_cost_per_token",
}
WANTED = re.compile(r"claude-|gpt-[5-9]|o[34]|gemini/gemini-[2-9]")
# Dated names are priced as their plain ones, and no agent's CLI uses the rest.
UNWANTED = re.compile(
    r"\d{8}|\d\d-\d\d|tts|image|audio|search|live|exp|latest|computer|cyber|law|health"
)


def current_table() -> str:
    source = distribution("litellm").locate_file(
        "litellm/model_prices_and_context_window_backup.json"
    )
    lines = []
    for name, model in sorted(json.loads(source.read_text()).items()):
        if (
            WANTED.match(name)
            and not UNWANTED.search(name)
            and model.get("mode") in ["chat", "responses"]
        ):
            price = {ours: round(model[it] * 1e6, 6) for ours, it in FIELDS.items() if it in model}
            lines.append(f'  "{name.removeprefix("gemini/")}": {json.dumps(price)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TABLE.write_text(current_table())
