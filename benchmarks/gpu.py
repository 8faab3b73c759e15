"""Check and time the paper's 24 chains on a GPU, with no network: `python benchmarks/gpu.py`.

It saves a model of Llama 3 8B's shape with random weights (16 GB, in a temporary folder), runs the chains
through `run`, and gives the same prompts to cached transformers. `--tiny` does the same on any device.
"""

import argparse
import gc
import tempfile
import time
from collections import defaultdict

import numpy as np
import torch
import transformers
from peers import CachedTransformers, PlainTransformers
from recording import FULL, matrix_rate, record
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from agents import Wording
from agents.local.fast_path.tuning import processor_name
from simulation import Chains

EIGHT_BILLION = {
    "vocab_size": 128_256,
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
TINY = {
    "vocab_size": 512,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
}
TEMPLATE = (
    "{% for m in messages %}<turn>{{ m.role + '\n' + m.content }}<end>{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
CHECKED_TRIALS = 3


def save_model(folder, shape, dtype, device):
    """Random weights, and a tokenizer that knows the prompts' words and, like Qwen's, splits digits."""
    core = Tokenizer(models.BPE())
    splits = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    core.pre_tokenizer, core.decoder = pre_tokenizers.Sequence(splits), decoders.ByteLevel()
    alphabet, controls = pre_tokenizers.ByteLevel.alphabet(), ["<turn>", "<end>"]
    trainer = trainers.BpeTrainer(
        vocab_size=512, special_tokens=controls, initial_alphabet=alphabet, show_progress=False
    )
    syllables = ",".join(consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou")
    core.train_from_iterator(
        [Wording().question, "user\nassistant\nOK. ['', ''] [], "] * 9 + [syllables], trainer
    )
    transformers.TokenizersBackend(
        tokenizer_object=core, chat_template=TEMPLATE, eos_token="<end>"
    ).save_pretrained(folder)
    config = transformers.LlamaConfig(
        **shape, max_position_embeddings=8192, bos_token_id=None, eos_token_id=1
    )
    torch.manual_seed(0)
    with torch.device(device):
        transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).save_pretrained(folder)


def free_memory():
    gc.collect()
    torch.cuda.empty_cache()


def normalised(scores):
    return np.array(scores) - np.logaddexp.reduce(scores)


def check(folder, dtype, device, trials):
    """Our scores must be about as near to plain float32 passes as transformers' own in this dtype."""
    plain = {}
    for each in dict.fromkeys(["float32", dtype]):
        peer = PlainTransformers(folder, each, True, device)
        plain[each] = np.concatenate([normalised(peer(turns, labels)) for _, turns, labels, _ in trials])
        del peer
        free_memory()
    ours = np.abs(np.concatenate([log_probs for *_, log_probs in trials]) - plain["float32"]).mean()
    stock = np.abs(plain[dtype] - plain["float32"]).mean()
    print(f"Mean distance from plain float32 passes: {ours:.2g}; of plain {dtype} passes, {stock:.2g}.")
    assert ours <= max(1e-3, 2 * stock), "our scores are wrong"


def time_transformers(folder, dtype, device, trials):
    """Mean seconds a trial, chain by chain. A chain's first trial fills the cache, and is not counted."""
    peer, by_chain, seconds = CachedTransformers(folder, dtype, True, device), defaultdict(list), []
    for chain, turns, labels, _ in trials:
        by_chain[chain].append((turns, labels))
    for first, *others in by_chain.values():
        peer(*first)
        for trial in others:
            start = time.perf_counter()
            peer(*trial)
            seconds.append(time.perf_counter() - start)
    return np.mean(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="two chains of a tiny model, in float32")
    parser.add_argument("--trials", type=int, default=6, help="timed trials of each chain")
    options = parser.parse_args()
    has_gpu = torch.cuda.is_available()
    if not (has_gpu or options.tiny):
        parser.error("torch sees no GPU. To try the benchmark on the CPU, add --tiny.")
    device, name = ("cuda", torch.cuda.get_device_name()) if has_gpu else ("cpu", processor_name())
    shape, dtype = (TINY, "float32") if options.tiny else (EIGHT_BILLION, "bfloat16")
    sizes, replicates = ([2, 3], 1) if options.tiny else ([2, 3, 4, 5, 6, 14], 4)
    chains = Chains(vocabulary_sizes=sizes, replicates=replicates, generations=1, comprehension_check=False)
    rate = matrix_rate(dtype, device, 256 if options.tiny else 8192)
    print(f"{name}, torch {torch.__version__}, {dtype}: the matrix rate is {rate / 1e12:.3g} TFLOP/s.")
    with tempfile.TemporaryDirectory() as folder:
        save_model(folder, shape, dtype, device)
        free_memory()
        # All the chains wait for each other before the clock starts, so all must have room.
        settings = {"model": folder, "dtype": dtype, "device": device, "cache_gb": 1e6}
        timed, count = range(FULL, FULL + options.trials), len(sizes) * replicates
        ours = record(settings, {"chains": chains}, timed, chains=count)
        assert ours.notes["scoring_path"] == "fast", ours.notes["scoring_path"]
        share, seconds = ours.operations / ours.seconds / rate, ours.seconds_per_trial
        print(f"iicll, {count} chains: {seconds:.3g} s a trial, {share:.0%} of the matrix rate.")
        free_memory()
        theirs = time_transformers(folder, dtype, device, ours.trials)
        print(f"Cached transformers: {theirs:.3g} s a trial ({theirs / seconds:.2f}x).")
        free_memory()
        last_of_each_size = {size: (size, *trial) for (size, _), *trial in ours.trials}
        check(folder, dtype, device, [last_of_each_size[size] for size in sizes[-CHECKED_TRIALS:]])


if __name__ == "__main__":
    main()
