"""Times distilgpt2 on the device weir, beside PyTorch's own CPU, in turns."""

import argparse
import copy
import statistics
import time
from typing import Any

import torch
import weir.torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
PROMPT = "A weir is a low dam that is built across a river to raise the level of the water, so that"
TOKENS = 32


def generate(model: Any, prompt: torch.Tensor) -> tuple[float, list[int]]:
    start = time.perf_counter()
    made = model.generate(
        prompt.to(model.device), max_new_tokens=TOKENS, min_new_tokens=TOKENS, do_sample=False, pad_token_id=0
    )
    tokens = made[0].tolist()
    return time.perf_counter() - start, tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    prompt = AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="pt").input_ids
    loaded = AutoModelForCausalLM.from_pretrained(NAME)
    # Both are copies, since the loaded weights are a mapped file and may be less well aligned.
    models = [copy.deepcopy(loaded).to(device) for device in ("cpu", "weir")]
    seconds = []
    for _ in range(1 + rounds):
        (theirs, their_tokens), (ours, our_tokens) = (generate(model, prompt) for model in models)
        if our_tokens != their_tokens:
            raise SystemExit(f"The tokens differ: {our_tokens} on weir, and {their_tokens} on the CPU")
        seconds.append((theirs, ours))
    ratios = sorted(ours / theirs for theirs, ours in seconds[1:])
    medians = [1e3 * statistics.median(column) / TOKENS for column in zip(*seconds[1:])]
    print(f"distilgpt2, {TOKENS} tokens, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print(f"  PyTorch's cpu      {medians[0]:6.2f} ms a token")
    print(f"  weir over {weir.torch.device_of().backend:8} {medians[1]:6.2f} ms a token")
    print(f"  ratio {statistics.median(ratios):.3f}; from {ratios[0]:.3f} to {ratios[-1]:.3f} in {rounds} rounds")


if __name__ == "__main__":
    main()
