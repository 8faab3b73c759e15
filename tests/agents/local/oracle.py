"""The reference scores: each label's whole text, tokenised afresh, through the stock model with no cache."""

import numpy as np
import torch
import transformers as tf

from agents import Wording
from agents.prompts import without_roles


class Oracle:
    """`end` is what closes a turn, and `space` what the template writes before a reply."""

    def __init__(self, model, end="<end>", space="", dtype="float32"):
        config = tf.AutoConfig.from_pretrained(model)
        self.kind, self.end, self.space = config.model_type, end, space
        self.sees = hasattr(config, "vision_config")
        loader = tf.AutoModelForImageTextToText if self.sees else tf.AutoModelForCausalLM
        self.model = loader.from_pretrained(model, dtype=dtype).eval()
        self.tokenizer = tf.AutoTokenizer.from_pretrained(model)
        if self.sees and self.kind.startswith("qwen"):
            self.processor = tf.Qwen2VLImageProcessorPil.from_pretrained(model)
        elif self.kind == "gemma4":
            self.processor = tf.Gemma4ImageProcessorPil.from_pretrained(model)
        elif self.sees:
            options = {"do_image_splitting": False} if self.kind == "idefics3" else {}
            self.processor = tf.AutoProcessor.from_pretrained(model, **options)

    def log_probs(self, trial, wording=None, chat=None):
        return self.after((wording or Wording()).messages(trial), trial.labels, chat)

    def after(self, messages, labels, chat=None):
        chat = bool(self.tokenizer.chat_template) if chat is None else chat
        if chat:
            turns = [{"role": message.role, "content": self._content(message)} for message in messages]
            options = {"tokenize": False, "add_generation_prompt": True, "date_string": "26 Jul 2024"}
            text, space, end = self.tokenizer.apply_chat_template(turns, **options), self.space, self.end
        else:
            parts = without_roles(messages).parts
            text, space, end = "".join(p if isinstance(p, str) else "<boi>" for p in parts), " ", "\n"
        if not any(a != b and b.startswith(a) for a in labels for b in labels):
            end = ""
        images = [picture.image() for message in messages for picture in message.pictures]
        inputs = [self._inputs(text + space + label + end, images, not chat) for label in labels]
        # Starting some tokens early adds the same to every label, wherever the text's last token ends.
        first = self._inputs(text, images, not chat)["input_ids"].shape[1] - 2
        scores = np.array([self._score(each, first) for each in inputs])
        return scores - np.logaddexp.reduce(scores)

    def _content(self, message):
        if not self.sees:
            return message.text
        return [
            {"type": "text", "text": p} if isinstance(p, str) else {"type": "image"} for p in message.parts
        ]

    def _inputs(self, text, images, add_bos):
        options = {"add_special_tokens": add_bos, "return_tensors": "pt"}
        if not images:
            return {"input_ids": self.tokenizer(text, **options).input_ids}
        if not self.kind.startswith(("qwen", "gemma4")):
            return self.processor(text=[text], images=[images], **options)
        # The stock processor cannot be built without torchvision.
        pixels = self.processor(images, return_tensors="pt")
        if self.kind == "gemma4":
            pad, counts = "<soft>", pixels.pop("num_soft_tokens_per_image")
            slots = [f"<boi>{pad * int(count)}<eoi>" for count in counts]
        else:
            pad, counts = "<|image_pad|>", pixels["image_grid_thw"].prod(1) // 4
            slots = [pad * int(count) for count in counts]
        text = "".join(part + slot for part, slot in zip(text.split(pad), [*slots, ""], strict=True))
        ids = self.tokenizer(text, **options).input_ids
        return {
            "input_ids": ids,
            "mm_token_type_ids": (ids == self.model.config.image_token_id).int(),
            **pixels,
        }

    @torch.inference_mode()
    def _score(self, inputs, first):
        label = inputs["input_ids"][0, first:]
        logits = self.model(**inputs, use_cache=False, logits_to_keep=len(label) + 1).logits[
            0, -len(label) - 1 : -1
        ]
        return logits.double().log_softmax(-1)[range(len(label)), label].sum().item()
