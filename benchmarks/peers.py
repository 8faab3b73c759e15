"""Other ways to score labels, each set up as well as we can. Each takes (role, parts) pairs and labels."""

import ctypes
import io
import logging
import os
import tempfile
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class TextPeer:
    """Without `chat`, the prompt is the user's turns alone, which is right where there is no history."""

    def __init__(self, model, chat):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.chat, self.cached = chat, []

    def text(self, messages):
        if not self.chat:
            return "\n".join(text for role, (text,) in messages if role == "user").rstrip()
        turns = [{"role": role, "content": text} for role, (text,) in messages]
        return self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)

    def tokens(self, messages, labels):
        """The prompt, how much of it the last prompt shared, and the labels."""
        labels = labels if self.chat else [f" {label}" for label in labels]
        prompt, *words = self.tokenizer([self.text(messages), *labels], add_special_tokens=False).input_ids
        shared = sum(takewhile(bool, map(int.__eq__, prompt[:-1], self.cached)))
        self.cached = prompt
        return prompt, shared, words


class PlainTransformers(TextPeer):
    """One uncached pass for each label."""

    def __init__(self, model, dtype, chat, device="cpu"):
        super().__init__(model, chat)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=dtype, device_map=device)

    @torch.inference_mode()
    def __call__(self, messages, labels):
        prompt, _, words = self.tokens(messages, labels)
        scores = []
        for word in words:
            ids = torch.tensor([prompt + word[:-1]], device=self.model.device)
            logits = self.model(ids, logits_to_keep=len(word), use_cache=False).logits[0]
            scores.append(float(logits.float().log_softmax(-1)[range(len(word)), word].sum()))
        return scores


class CachedTransformers(PlainTransformers):
    """Stock attention, the prefix cached, all labels in one masked pass, and logits only where needed."""

    def __init__(self, *settings):
        super().__init__(*settings)
        self.cache = transformers.DynamicCache()

    @torch.inference_mode()
    def __call__(self, messages, labels):
        prompt, shared, words = self.tokens(messages, labels)
        self.cache.crop(shared - self.cache.get_seq_length())
        tensor = partial(torch.tensor, device=self.model.device)
        ids = tensor([*prompt, *(token for word in words for token in word[:-1])])
        owner = tensor([-1] * len(prompt) + [k for k, word in enumerate(words) for _ in word[:-1]])
        places = [*range(len(prompt)), *(len(prompt) + i for word in words for i in range(len(word) - 1))]
        order = torch.arange(len(ids), device=ids.device)
        visible = (order <= order[shared:, None]) & ((owner < 0) | (owner == owner[shared:, None]))
        logits = self.model(
            ids[None, shared:],
            attention_mask=visible[None, None],
            position_ids=tensor([places[shared:]]),
            cache=self.cache,
            logits_to_keep=len(ids) - len(prompt) + 1,
        ).logits[0]
        log_probs, owner = logits.float().log_softmax(-1), owner[len(prompt) - 1 :]
        rows = [log_probs[(owner < 0) | (owner == k)] for k in range(len(words))]
        return [float(row[range(len(word)), word].sum()) for row, word in zip(rows, words, strict=True)]


class LlamaCpp(TextPeer):
    """The prefix reused; each label continues from the prompt, and is then rolled back."""

    def __init__(self, model, dtype, chat, flash):
        import llama_cpp

        super().__init__(model, chat)
        self.library, path, threads = llama_cpp, os.environ["IICLL_GGUF"], torch.get_num_threads()
        options = {"n_ctx": 8192, "n_batch": 2048, "n_threads": threads, "n_threads_batch": threads}
        with tempfile.TemporaryDirectory() as folder:
            if dtype == "float32":
                path = self.widened(path, str(Path(folder) / "float32.gguf"))
                options |= {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32}
            self.model = llama_cpp.Llama(path, flash_attn=flash, verbose=False, **options)

    def widened(self, source, target):
        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
        settings = self.library.llama_model_quantize_default_params()
        settings.ftype = self.library.LLAMA_FTYPE_ALL_F32
        self.library.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(settings))
        return target

    def after(self, kept, tokens):
        """The next token's log-probabilities, after the first `kept` cached tokens and then `tokens`."""
        self.model.n_tokens = kept
        self.model.eval(tokens)
        pointer = self.library.llama_get_logits_ith(self.model.ctx, -1)
        return torch.from_numpy(np.ctypeslib.as_array(pointer, [self.model.n_vocab()])).log_softmax(-1)

    def __call__(self, messages, labels):
        prompt, shared, words = self.tokens(messages, labels)
        first = self.after(shared, prompt[shared:])
        return [
            float(first[w[0]] + sum(self.after(len(prompt) + i, [w[i]])[w[i + 1]] for i in range(len(w) - 1)))
            for w in words
        ]


class Minicons(TextPeer):
    """One pass a label, in one batch."""

    def __init__(self, model, dtype, chat):
        from minicons.scorer import IncrementalLMScorer

        super().__init__(model, chat)
        self.scorer = IncrementalLMScorer(model, "cpu", dtype=dtype)
        self.scorer.conditional_score(["Warm"], ["up"])

    def __call__(self, messages, labels):
        prompts = [self.text(messages)] * len(labels)
        return self.scorer.conditional_score(
            prompts, list(labels), "", reduction=lambda x: x.float().sum().item()
        )


class UncachedVision:
    """A stock pass a label, with nothing kept between them."""

    def __init__(self, model, dtype):
        self.processor = transformers.AutoProcessor.from_pretrained(model)
        self.processor.image_processor.do_image_splitting = False
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=dtype)

    @torch.inference_mode()
    def __call__(self, messages, labels):
        def content(part):
            return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}

        turns = [{"role": role, "content": list(map(content, parts))} for role, parts in messages]
        text = self.processor.apply_chat_template(turns, add_generation_prompt=True)
        pictures = [Image.open(io.BytesIO(p)) for _, parts in messages for p in parts if isinstance(p, bytes)]
        scores = []
        for label in labels:
            word = self.processor.tokenizer.encode(f" {label}", add_special_tokens=False)
            inputs = self.processor(text=[f"{text} {label}"], images=[pictures], return_tensors="pt")
            logits = self.model(**inputs.to(self.model.dtype), logits_to_keep=len(word) + 1).logits[0, :-1]
            scores.append(float(logits.float().log_softmax(-1)[range(len(word)), word].sum()))
        return scores
